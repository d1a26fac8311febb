package credentials

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileBytes is about twenty times the bundle of public roots that operating systems ship.
const maxFileBytes = 4 << 20

// readFile returns a file's text as UTF-8 without a byte-order mark. A file with no such mark comes back unchanged.
func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d bytes", path, maxFileBytes)
	}
	return text, nil
}
