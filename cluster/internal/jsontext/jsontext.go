// Package jsontext refuses text that encoding/json would silently alter.
package jsontext

import (
	"fmt"
	"unicode/utf8"
)

// Check names the first of args that is not valid UTF-8. Sent as JSON, it
// would arrive as the name of another file.
func Check(args []string) error {
	for _, arg := range args {
		if !utf8.ValidString(arg) {
			return fmt.Errorf("%q is not valid UTF-8, which a submitted job's arguments must be", arg)
		}
	}
	return nil
}
