package search

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/nasgpu/nasgpu/engine/arch"
	"github.com/nasgpu/nasgpu/engine/pretrained"
	"github.com/nasgpu/nasgpu/engine/pretrained/hub"
)

// Values of Settings.From besides a source of weights. The empty one means Scratch.
const (
	Auto    = "auto"
	Scratch = "scratch"
)

// minAutoSide is the size under which images are too unlike the photographs that backbones learnt from.
const minAutoSide = 48

// A backbone is a pretrained network whose weights are in the study, where workers can get them.
type backbone struct {
	File       string // as a job's From
	Design     pretrained.Design
	Provenance pretrained.Provenance
}

// sources returns the backbones to try, the cheapest first.
func (s *search) sources() []string {
	switch {
	case s.From == "" || s.From == Scratch || s.Base != nil:
		return nil
	case s.From != Auto:
		return []string{s.From}
	case s.set.Shape.H*s.set.Shape.W < minAutoSide*minAutoSide || s.Width > 0 || s.Front > 1:
		return nil
	}
	limits := s.costLimits()
	mayFit := func(params, macs int64) bool {
		return limits.Allow(params, macs) && (limits.latency == 0 || limits.latency > time.Duration(macs/100))
	}
	// These are about the costs of each one's first three stages on 96x96 pixels. None is downloaded in vain.
	switch {
	case mayFit(8_500_000, 600e6):
		return []string{pretrained.MobileNetV2, pretrained.ResNet50}
	case mayFit(540_000, 38e6):
		return []string{pretrained.MobileNetV2}
	}
	return nil
}

// fetchBackbone puts a source's weights in the study. With Auto, it returns nil for one that cannot be had.
func (s *search) fetchBackbone(ctx context.Context, number int, source string) (*backbone, error) {
	return decideOnce(s, fmt.Sprint("backbone ", number), func() (*backbone, error) {
		b, err := s.openBackbone(ctx, source)
		if err != nil && s.From == Auto && ctx.Err() == nil {
			if offline, ok := errors.AsType[*hub.OfflineError](err); ok {
				err = offline.Cause
			}
			s.Log(fmt.Sprintf("going on without the pretrained %s, which cannot be had: %v", source, err))
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		found := &backbone{fmt.Sprint("backbone-", number), b.Design, b.Provenance}
		return found, s.keep(found.File, b)
	})
}

// refetchBackbone puts the same weights in the study again.
func (s *search) refetchBackbone(ctx context.Context, b *backbone, source string) error {
	again, err := s.openBackbone(ctx, source)
	if err != nil {
		return err
	}
	if again.Provenance.SHA256 != b.Provenance.SHA256 {
		return fmt.Errorf("the weights of %s have changed since the study began; restore them, or start a new study",
			source)
	}
	return s.keep(b.File, again)
}

// openBackbone does not charge the budget for a download.
func (s *search) openBackbone(ctx context.Context, source string) (*pretrained.Backbone, error) {
	client := hub.FromEnvironment()
	if hub.IsName(source) && !pretrained.Cached(client, source) {
		began, announced := time.Now(), false
		defer func() { s.discount(time.Since(began)) }()
		client.Progress = func(model, file string, done, total int64) {
			if total > 1<<20 && !announced {
				s.Log(fmt.Sprintf("downloading %s (%d MB) to %s; --from scratch does without",
					model, total/1e6, client.Cache))
				announced = true
			}
			if announced {
				s.Progress("downloading "+file, float64(done)/float64(total))
			}
		}
	}
	return pretrained.Open(ctx, client, source)
}

// discount takes time off the study's clock, if it has begun.
func (s *search) discount(waited time.Duration) {
	if s.w == nil {
		s.Started = s.Started.Add(waited)
	} else {
		s.w.Discount(waited)
	}
}

// A transfer is the genome of a backbone, cut and partly frozen. No width affects it.
type transfer struct {
	*backbone
	pretrained.Transfer
	newStage bool // a new stage follows the cut
}

func (t transfer) String() string {
	text := fmt.Sprintf("%s cut=%d frozen=%d", t.Provenance.Source, t.Cut, t.Frozen)
	if t.newStage {
		return text + " and a new stage"
	} else if t.Skips > 0 {
		text += fmt.Sprint(" skips=", t.Skips)
	}
	return text
}

func (t transfer) Network(input arch.Shape, classes int, _ float64) *arch.Network {
	build := t.Design.Network
	if t.newStage {
		build = t.Design.Trunk
	}
	net, err := build(input, classes, t.Transfer)
	if err != nil { // No limits admit a network without layers.
		return arch.New(t.String(), input, classes)
	}
	net.Genome = t.String()
	if t.newStage {
		const channels = 256
		net.Append(arch.Layer{Op: arch.Conv, Kernel: 3, Channels: channels})
		net.Append(arch.Layer{Op: arch.BatchNorm})
		net.Append(arch.Layer{Op: arch.SiLU})
		net.Append(arch.Layer{Op: arch.GlobalMax})
		net.Append(arch.Layer{Name: pretrained.HeadLayer, Op: arch.Dense, Init: arch.Small})
	}
	return net
}

func isTransfer(c Candidate) bool {
	_, ok := c.Genome.(transfer)
	return ok
}

// minTuningEpochs is the shortest fine-tuning that is worth planning.
const minTuningEpochs = 2.5

// transferCandidate returns a backbone's candidate at the largest size at which
// some work fine-tunes it for long enough, and for how many epochs that is.
func (s *search) transferCandidate(t transfer, work float64) (Candidate, float64) {
	const usefulSide, generous = 160, 4
	c := Candidate{
		Genome: t,
		Width:  1,
		Input:  s.nearestSize(2 * minAutoSide),
		Change: "starting from " + t.Provenance.Source,
	}
	if v := s.problem.Invariance; c.Input.C == 3 && v.Turns > 1 { // Backbones know photographs only the right way up.
		v.Turns = 0
		c.Recipe.Invariance = &v
	}
	epochs := func(c Candidate) float64 { return work / s.work(c) / float64(s.trainValLen()) }
	for _, size := range s.sizes() {
		larger, wanted := c, minTuningEpochs
		larger.Input = size
		if math.Sqrt(float64(size.H*size.W)) > 1.2*usefulSide {
			wanted *= generous
		}
		if size.Size() > c.Input.Size() && epochs(larger) >= wanted && s.withinLimits(larger, s.costLimits()) {
			c = larger
		}
	}
	return c, epochs(c)
}
