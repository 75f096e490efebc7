package data

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nasgpu/nasgpu/data/internal/raster"
	"github.com/nasgpu/nasgpu/data/internal/store"
)

// A CIFAR image is the red, green and blue planes of 32x32 pixels. In the binary version, a label comes before each.
const (
	cifarImage = 3 * 32 * 32
	// cifarMaxBytes bounds one batch: over ten times CIFAR-100.
	cifarMaxBytes = 2 << 30
)

var (
	batchName     = regexp.MustCompile(`(?i)^(data_batch_\d+|test_batch)(\.bin)?$`)
	cifar10Labels = []string{"airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"}
)

func isBatch(name string) bool { return batchName.MatchString(name) }

func isCIFAR100(files []string) bool {
	return slices.Contains(files, "meta") && slices.Contains(files, "train")
}

func holdsCIFAR(files []string) bool { return slices.ContainsFunc(files, isBatch) || isCIFAR100(files) }

// readCIFAR reads CIFAR-10's binary or Python version, or CIFAR-100's Python version.
func readCIFAR(ctx context.Context, dir *store.Store, files []string, o Options) (*source, error) {
	batches, labelKey := only(files, isBatch), "label"
	if isCIFAR100(files) {
		batches, labelKey = only(files,
			func(name string) bool { return name == "train" || name == "test" }), "fine_label"
		if strings.HasPrefix(o.Label, "coarse") {
			labelKey = "coarse_label"
		}
	}
	classes, err := cifarClasses(dir, files, labelKey)
	if err != nil {
		return nil, err
	}
	var arrays [roles]array
	var images [roles][][]byte
	for _, name := range batches {
		r, _ := nameRole(name)
		err := withContent(dir, name, func(content []byte) error {
			pixels, labels, err := binaryBatch(content)
			if !hasExtension(".bin")(name) {
				pixels, labels, err = pickledBatch(content, labelKey+"s")
			}
			for i, label := range labels {
				if label < 0 || label >= len(classes) {
					return fmt.Errorf("record %d has label %d, but there are %d classes", i, label, len(classes))
				}
				arrays[r].classes = append(arrays[r].classes, classes[label])
			}
			images[r] = append(images[r], pixels...)
			arrays[r].parts = append(arrays[r].parts, part{dir.Locate(name), 0, len(labels)})
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	for r := range arrays {
		a := &arrays[r]
		a.len, a.shape, a.number, a.planar = len(a.classes), Shape{H: 32, W: 32, C: 3}, byteNumber, true
		a.open = inMemory(images[r]...)
	}
	return fromArrays(ctx, arrays, o)
}

func withContent(dir *store.Store, name string, use func(content []byte) error) error {
	return dir.With(name, func(f *store.File) error {
		content, err := f.Bytes(min(cifarMaxBytes, roomForImages()/4))
		if err != nil {
			return raster.CutShort(err)
		}
		return use(content)
	})
}

func cifarClasses(dir *store.Store, files []string, labelKey string) (classes []string, err error) {
	for _, name := range files {
		switch strings.ToLower(name) {
		case "batches.meta.txt":
			err = withContent(dir, name, func(content []byte) error {
				classes = strings.Fields(string(content))
				return nil
			})
		case "batches.meta", "meta":
			err = withContent(dir, name, func(content []byte) error {
				fields, err := unpickle(content)
				classes = listOf[string](fields[labelKey+"_names"])
				return err
			})
		}
		if err != nil || len(classes) > 0 {
			return classes, err
		}
	}
	if labelKey == "label" {
		return cifar10Labels, nil
	}
	for label := range 100 {
		classes = append(classes, strconv.Itoa(label))
	}
	return classes, nil
}

func binaryBatch(content []byte) (images [][]byte, labels []int, err error) {
	const record = 1 + cifarImage
	if len(content) == 0 || len(content)%record != 0 {
		return nil, nil, fmt.Errorf("%d bytes are not whole records of %d; copy or download it again",
			len(content), record)
	}
	for stored := range slices.Chunk(content, record) {
		images, labels = append(images, stored[1:]), append(labels, int(stored[0]))
	}
	return images, labels, nil
}

func pickledBatch(content []byte, labelsKey string) (images [][]byte, labels []int, err error) {
	fields, err := unpickle(content)
	if err != nil {
		return nil, nil, err
	}
	pixels, _ := fields["data"].(*pickledArray)
	labels = listOf[int](fields[labelsKey])
	if pixels == nil || len(labels) == 0 || len(pixels.content) != len(labels)*cifarImage {
		return nil, nil, fmt.Errorf("not a CIFAR batch: it needs a list of %s, and data with %d bytes for each",
			labelsKey, cifarImage)
	}
	return [][]byte{pixels.content}, labels, nil
}
