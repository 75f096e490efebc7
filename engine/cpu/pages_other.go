//go:build !linux

package cpu

func allocate(bytes int) ([]byte, error) { return make([]byte, bytes), nil }

func release([]byte) error { return nil }
