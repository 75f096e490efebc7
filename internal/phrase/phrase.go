// Package phrase words the parts that messages have in common.
package phrase

import (
	"fmt"
	"regexp"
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

var plainWord = regexp.MustCompile(`^[\w./:,+@%-]+$`)

// ShellWord quotes text as one word of a POSIX shell, if it needs that.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Several counts things, as "1 view" or "2 views".
func Several(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return fmt.Sprint(n, " ", thing)
}
