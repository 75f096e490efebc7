// Package ints holds the integer arithmetic that the standard library lacks.
package ints

// CeilDiv returns n/d rounded up. n is at least 0, and d at least 1.
func CeilDiv(n, d int) int { return (n + d - 1) / d }

// RoundUp returns the least multiple that is at least n.
func RoundUp(n, multiple int) int { return CeilDiv(n, multiple) * multiple }
