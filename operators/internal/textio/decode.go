package textio

import (
	"bufio"
	"compress/gzip"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The first bytes of the content that cannot be entered in the middle.
const gzipMagic, utf16LittleEndian, utf16BigEndian = "\x1f\x8b", "\xff\xfe", "\xfe\xff"

// Decode returns the text of r as UTF-8.
func Decode(r io.Reader) (io.Reader, error) {
	in := bufio.NewReader(r)
	first, err := in.Peek(1)
	if atEnd(err) {
		return io.MultiReader(), nil
	} else if err != nil {
		return nil, err
	}
	// Looking further would hold back a first line as short as "a\n" on a
	// socket, and no mark begins with these bytes.
	if first[0] != gzipMagic[0] && first[0] < 0xef {
		return in, nil
	}
	r = in
	if magic, _ := in.Peek(len(gzipMagic)); string(magic) == gzipMagic {
		if r, err = gzip.NewReader(in); err != nil {
			return nil, err
		}
	}
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop)), nil
}
