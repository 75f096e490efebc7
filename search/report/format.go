package report

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"html/template"
	"image"
	"image/color"
	"image/png"
	"math"
	"strconv"
	"strings"

	"github.com/nasgpu/nasgpu/engine/metrics"
)

func percent(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) }

// significant writes a number to three significant figures, or as a whole number if it has more before the point.
func significant(v float64) string {
	if math.Abs(v) >= 999.5 && math.Abs(v) < 1e9 {
		return withCommas(int(math.Round(v)))
	}
	return strconv.FormatFloat(v, 'g', 3, 64)
}

// compact writes a large number as 76.1M.
func compact(n int64) string {
	v, unit := float64(n), 0
	for ; v >= 999.5; unit++ {
		v /= 1000
	}
	return significant(v) + strings.TrimSpace(" kMGTPE"[unit:unit+1])
}

// withCommas writes a count as 10,000.
func withCommas(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", withCommas(n/1000), n%1000)
}

func duration(seconds float64) string {
	switch s := int(math.Round(seconds)); {
	case seconds < 10:
		return fmt.Sprintf("%.1f s", seconds)
	case s < 120:
		return fmt.Sprintf("%d s", s)
	case s < 3600:
		return fmt.Sprintf("%d min %d s", s/60, s%60)
	default:
		return fmt.Sprintf("%d h %d min", s/3600, s/60%60)
	}
}

func pValue(p float64) string { return strconv.FormatFloat(p, 'g', 2, 64) }

func interval(accuracy float64, images int) string {
	return metrics.Proportion(accuracy, float64(images)).Interval()
}

// wholePercent writes a share as 97%.
func wholePercent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

// subsample returns at most n of the items, evenly spaced and with both ends.
func subsample[T any](items []T, n int) []T {
	if len(items) <= n {
		return items
	}
	kept := make([]T, n)
	for i := range kept {
		kept[i] = items[i*(len(items)-1)/(n-1)]
	}
	return kept
}

func first[T any](items []T, n int) []T { return items[:min(n, len(items))] }

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

// dataURL returns an address that holds the picture itself.
func dataURL(img image.Image) template.URL {
	var file bytes.Buffer
	_ = png.Encode(&file, img) // an empty picture fails, and shows as one
	return template.URL("data:image/png;base64," + base64.StdEncoding.EncodeToString(file.Bytes()))
}

// divergingColour is clear at 0, and grows blue up to 1 and orange down to -1.
// Text stays readable on it, light or dark.
func divergingColour(t float64) color.NRGBA {
	opacity := uint8(math.Round(170 * min(math.Abs(t), 1)))
	if t < 0 {
		return color.NRGBA{0xea, 0x58, 0x0c, opacity}
	}
	return color.NRGBA{0x25, 0x63, 0xeb, opacity}
}
