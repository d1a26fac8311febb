package wire

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAgreedChecksums(t *testing.T) {
	large := frame{Header{Type: TypeData, Channel: 1}, strings.Repeat("sluice", 1000)}
	feed := func(allowed Flags, chunks ...[]byte) ([]frame, error) {
		d, r := Decoder{Checksums: allowed}, recorder{}
		for _, chunk := range chunks {
			if err := d.Feed(chunk, &r); err != nil {
				return nil, err
			}
		}
		return r.frames, nil
	}
	for features, header := range map[uint32]string{
		FeatureXXH3:              "3110010000000000000000000000000000000000701700005aa7fca016e617b5",
		FeatureXXH3 | FeatureTLS: "3120010000000000000000000000000000000000701700000000000087661b82",
	} {
		b := Batch{Checksums: Checksums(features)}
		b.Add(large.Header, []byte(large.payload[:1111]), []byte(large.payload[1111:]))
		encoded := encodeBatch(&b)
		require.Equal(t, header, hex.EncodeToString(encoded[:HeaderSize]))

		for cut := 0; cut < len(encoded); cut += 97 {
			decoded, err := feed(b.Checksums, encoded[:cut], encoded[cut:], encoded)
			require.NoError(t, err)
			require.Equal(t, []frame{large, large}, decoded)

			damaged := slices.Clone(encoded)
			damaged[cut] ^= 1 << (cut % 8)
			if _, err = feed(b.Checksums, damaged); features&FeatureTLS == 0 || cut < HeaderSize {
				require.ErrorIs(t, err, ErrChecksum)
			}
		}
		_, err := feed(0, encoded)
		require.ErrorIs(t, err, ErrChecksum, "a checksum that was not agreed")
	}
}
