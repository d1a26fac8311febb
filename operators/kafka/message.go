// Package kafka reads and writes Apache Kafka's topics, exactly once if the job
// takes checkpoints. It uses only the public API of package operators, and the
// client github.com/twmb/franz-go, which no other package of the library links.
package kafka

import (
	"encoding/binary"
	"errors"
	"time"
)

// A Message is a record of a topic. A nil Key or Value is Kafka's null, and stays
// apart from an empty one, also across an exchange.
type Message struct {
	// Topic, Partition and Offset say where it was read. [Sink] ignores them.
	Topic     string
	Partition int32
	Offset    int64
	// Time is its timestamp. [Sink] takes the present for a zero one.
	Time       time.Time
	Key, Value []byte
	Headers    []Header
}

// A Header is a message's own metadata.
type Header struct {
	Key   string
	Value []byte
}

// messageCodec writes varints, and bytes after their length, which is -1 for nil.
type messageCodec struct{}

func appendBytes(dst, data []byte) []byte {
	if data == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(data))), data...)
}

func appendString(dst []byte, text string) []byte {
	return append(binary.AppendVarint(dst, int64(len(text))), text...)
}

func (messageCodec) Append(dst []byte, m Message) ([]byte, error) {
	for _, n := range [...]int64{int64(m.Partition), m.Offset, m.Time.Unix(), int64(m.Time.Nanosecond()), int64(len(m.Headers))} {
		dst = binary.AppendVarint(dst, n)
	}
	dst = appendBytes(appendBytes(appendString(dst, m.Topic), m.Key), m.Value)
	for _, h := range m.Headers {
		dst = appendBytes(appendString(dst, h.Key), h.Value)
	}
	return dst, nil
}

// Decode points into src, which a stream's codec may.
func (messageCodec) Decode(src []byte) (m Message, _ error) {
	d := decoder{rest: src}
	m.Partition, m.Offset, m.Time = int32(d.number()), d.number(), time.Unix(d.number(), d.number()).UTC()
	headers := d.number()
	m.Topic, m.Key, m.Value = string(d.bytes()), d.bytes(), d.bytes()
	for ; headers > 0 && d.err == nil; headers-- {
		m.Headers = append(m.Headers, Header{string(d.bytes()), d.bytes()})
	}
	return m, d.err
}

var errCutShort = errors.New("an encoded Kafka message is cut short")

type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) number() int64 {
	v, n := binary.Varint(d.rest)
	if n <= 0 {
		d.err = errCutShort
		return 0
	}
	d.rest = d.rest[n:]
	return v
}

func (d *decoder) bytes() (data []byte) {
	if n := d.number(); n > int64(len(d.rest)) {
		d.err = errCutShort
	} else if n >= 0 {
		data, d.rest = d.rest[:n:n], d.rest[n:]
	}
	return data
}
