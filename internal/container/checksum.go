package container

import (
	"fmt"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/nlpodyssey/safetensors"
)

// checksum returns a CRC-32 (IEEE) as 8 hex digits. It covers the kind, the version and the header, each followed by
// a newline, and then for each tensor, in order of name, a line such as "conv.weight [8 3 3 1]" and its bytes.
func checksum[V safetensors.View](meta metadata, tensors map[string]V) string {
	sum := crc32.NewIEEE()
	fmt.Fprintf(sum, "%s\n%s\n%s\n", meta[kindKey], meta[versionKey], meta[headerKey])
	for _, name := range slices.Sorted(maps.Keys(tensors)) {
		fmt.Fprintf(sum, "%s %v\n", name, tensors[name].Shape())
		sum.Write(tensors[name].Data())
	}
	return fmt.Sprintf("%08x", sum.Sum32())
}
