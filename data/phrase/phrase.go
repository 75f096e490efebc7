// Package phrase words the parts that messages have in common.
package phrase

import (
	"fmt"
	"strings"
)

// Some lists the first few items, and counts the rest.
func Some(items []string) string {
	const most = 8
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}
