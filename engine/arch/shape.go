package arch

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A Shape is the size of one image or feature map. Its text form is HxWxC.
type Shape struct{ H, W, C int }

// Size returns the number of values in s.
func (s Shape) Size() int { return s.H * s.W * s.C }

func (s Shape) String() string { return fmt.Sprintf("%dx%dx%d", s.H, s.W, s.C) }

// Within returns s with its area brought down to at most about that of a square of this side.
func (s Shape) Within(side int) Shape {
	factor := min(1, float64(side)/math.Sqrt(float64(s.H*s.W)), MaxSide/float64(max(s.H, s.W)))
	scaled := func(n int) int { return max(1, int(math.Round(factor*float64(n)))) }
	return Shape{scaled(s.H), scaled(s.W), s.C}
}

// ParseShape reads HxWxC, such as 28x28x1.
func ParseShape(text string) (Shape, error) {
	var s Shape
	parts := strings.Split(strings.ToLower(text), "x")
	for i, side := range []*int{&s.H, &s.W, &s.C} {
		if len(parts) == 3 {
			*side, _ = strconv.Atoi(strings.TrimSpace(parts[i]))
		}
		if *side < 1 {
			return Shape{}, fmt.Errorf("shape %q is not height x width x channels, such as 28x28x1", text)
		}
	}
	return s, nil
}

// MarshalText implements encoding.TextMarshaler.
func (s Shape) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Shape) UnmarshalText(text []byte) (err error) {
	*s, err = ParseShape(string(text))
	return err
}
