package netstack

import (
	"errors"
	"fmt"
	"io"
	"unsafe"

	"github.com/sluice/sluice/serializer"
)

// A RecordReader decodes values from an InputGate. It is used on the gate's
// reading goroutine.
type RecordReader[T any] struct {
	gate    *InputGate
	codec   serializer.Codec[T]
	word    bool // T is a number of 8 bytes, read without a call
	onEvent func(Record) error
}

// NewRecordReader returns a reader that decodes with codec. A nil codec aborts the gate.
func NewRecordReader[T any](gate *InputGate, codec serializer.Codec[T]) *RecordReader[T] {
	if codec == nil {
		gate.Abort(errors.New("the RecordReader's codec is nil"))
	}
	return &RecordReader[T]{gate: gate, codec: codec, word: serializer.IsWord(codec)}
}

// OnEvent sets the function that Next and NextBatch call for each event, and for
// each end if the gate reports them. They return its error, and reading can go
// on afterwards. A bare io.EOF lets it end a stretch of the stream; an error that
// only wraps io.EOF loses that. It may pause and resume channels. Without one,
// an event is an error.
func (r *RecordReader[T]) OnEvent(handle func(Record) error) { r.onEvent = handle }

// Channel returns the channel that the last value or batch came from.
func (r *RecordReader[T]) Channel() int { return r.gate.current.index }

// Next returns the next value, and errors as [InputGate.Next] does. A record
// that does not decode is an error too, after which reading can go on.
func (r *RecordReader[T]) Next() (v T, err error) {
	if c := r.gate.current; unsafe.Sizeof(v) == 8 && r.word && c.hold.Load() == 0 {
		if bits, ok := serializer.ReadWord(&c.cursor); ok {
			return *(*T)(unsafe.Pointer(&bits)), nil
		}
	}
	return r.decodeNext()
}

func (r *RecordReader[T]) decodeNext() (v T, err error) {
	c := r.gate.current
	data, ok := []byte(nil), false
	if c.hold.Load() == 0 {
		data, ok = serializer.ReadShort(&c.cursor)
	}
	if !ok {
		if data, err = r.nextData(); err != nil {
			return v, err
		}
	}
	if v, err = r.codec.Decode(data); err != nil {
		err = fmt.Errorf("%s: decoding a record: %w", describe(r.gate.current.inbox.Key()), notEOF(err))
	}
	return v, err
}

// nextData returns the next record's payload, handling the events before it.
func (r *RecordReader[T]) nextData() ([]byte, error) {
	for {
		rec, err := r.gate.Next()
		switch {
		case err != nil || rec.Kind == KindData:
			return rec.Data, err
		case r.onEvent != nil:
			if err = r.onEvent(rec); err != io.EOF { //nolint:errorlint // only a bare io.EOF is meant as an end
				err = notEOF(err)
			}
		case rec.Kind == KindEvent:
			err = fmt.Errorf("%s: an event arrived and the reader has no OnEvent handler", describe(r.gate.current.inbox.Key()))
		}
		if err != nil {
			return nil, err
		}
	}
}

// NextBatch fills the start of values and returns how many it filled. It waits
// only for the first. They come from one channel, with no event between them.
// With an error, the count is 0.
func (r *RecordReader[T]) NextBatch(values []T) (n int, err error) {
	if len(values) == 0 {
		return 0, nil
	}
	if values[0], err = r.Next(); err != nil {
		return 0, err
	}
	if c := r.gate.current; c.hold.Load() == 0 {
		n = serializer.ReadBatch(&c.cursor, r.codec, values[1:], r.gate.maxRecordSize)
	}
	return 1 + n, nil
}
