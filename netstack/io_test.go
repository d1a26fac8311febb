package netstack_test

import (
	"archive/tar"
	"bytes"
	"cmp"
	"encoding/gob"
	"io"
	"strconv"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/netstack"
)

func TestBytesPassHoweverTheyAreCut(t *testing.T) {
	readers := []func(io.Reader) ([]byte, error){
		io.ReadAll,
		func(r io.Reader) ([]byte, error) { return io.ReadAll(iotest.HalfReader(r)) },
		func(r io.Reader) ([]byte, error) {
			var all bytes.Buffer
			_, err := io.Copy(&all, r)
			return all.Bytes(), err
		},
	}
	on(t, everyPath, func(r *rig) {
		for _, cfg := range []netstack.Config{{}, {SegmentSize: 64, Memory: 16 << 10, MaxRecordSize: 300}} {
			rt, want := r.route(cfg), noise[:scaled(2<<20)/int(1+cfg.Memory>>9)]
			for i, read := range readers {
				x := rt.open(strconv.Itoa(i), 1)
				written := r.start(func() (err error) {
					w := x.part.Writer(0)
					for rest, size := want, 0; len(rest) > 0 && err == nil; size += 1 + size/8 {
						var n int
						n, err = w.Write(rest[:min(size, len(rest))])
						rest, err = rest[n:], cmp.Or(err, x.part.WriteRecord(0, nil))
					}
					return cmp.Or(err, x.finish())
				})
				got, err := read(x.gate.Reader(0))
				require.NoError(r, cmp.Or(err, written()))
				require.True(r, bytes.Equal(want, got))
				require.Equal(r, sum(x.part.Stats()).Records, sum(x.gate.Stats()).Records)
			}
		}
	})
}

func TestTarAndGobNeedNoAdapter(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		x, file := r.route(netstack.Config{}).open("p", 2), noise[:700_000]
		written := r.start(func() error {
			archive := tar.NewWriter(x.part.Writer(0))
			err := archive.WriteHeader(&tar.Header{Name: "noise", Size: int64(len(file))})
			_, copyErr := io.Copy(archive, bytes.NewReader(file))
			return cmp.Or(err, copyErr, archive.Close(), gob.NewEncoder(x.part.Writer(1)).Encode(map[string]int{"a": 1}), x.finish())
		})
		archive := tar.NewReader(x.gate.Reader(0))
		_, err := archive.Next()
		require.NoError(r, err)
		require.NoError(r, iotest.TestReader(struct{ io.Reader }{archive}, file))
		var decoded map[string]int
		require.NoError(r, gob.NewDecoder(x.gate.Reader(1)).Decode(&decoded))
		require.Equal(r, map[string]int{"a": 1}, decoded)
		for channel := range 2 {
			_, err = io.Copy(io.Discard, x.gate.Reader(channel))
			require.NoError(r, err)
		}
		require.NoError(r, written())
	})
}

func TestStreamThatIsCutOffNeverLooksComplete(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		x := r.route(netstack.Config{}).open("p", 1).attach()
		x.part.Abort(io.EOF)
		_, err := io.Copy(io.Discard, x.gate.Reader(0))
		require.ErrorAs(r, err, new(*netstack.RemoteError))
		_, err = x.part.Writer(0).Write([]byte("x"))
		require.Error(r, err)
		_, err = x.gate.Reader(1).Read(make([]byte, 1))
		require.ErrorContains(r, err, "out of range")
	})
}

func TestReaderSharesAGateWithOtherReads(t *testing.T) {
	on(t, everyPath, func(r *rig) {
		x := r.route(netstack.Config{}).open("p", 2)
		require.NoError(r, cmp.Or(x.part.WriteRecord(0, []byte("abcd")), x.part.WriteEvent(0, []byte("event")),
			x.part.WriteRecord(0, []byte("e")), x.part.WriteRecord(0, []byte("f")), x.part.WriteRecord(1, []byte("other")), x.part.Finish()))
		read := func(n int) (string, error) {
			p := make([]byte, n)
			n, err := io.ReadFull(x.gate.Reader(0), p)
			return string(p[:n]), err
		}
		text, _ := read(2)
		require.Equal(r, "ab", text)
		_, err := x.gate.NextFrom(0)
		require.ErrorContains(r, err, "inside a record")
		requireNext(r, x.gate, 1, netstack.KindData, "other")

		text, err = read(3)
		require.Equal(r, "cd", text)
		require.ErrorContains(r, err, "an event arrived")
		text, _ = read(1)
		require.Equal(r, "e", text)
		requireNext(r, x.gate, 0, netstack.KindData, "f")
		require.ErrorIs(r, nextError(x.gate), io.EOF)
	})
}
