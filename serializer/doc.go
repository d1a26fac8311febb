// Package serializer turns values into bytes, and lays records out in a stream
// of buffers.
//
// A [Codec] encodes one type. There are codecs for numbers, strings and byte
// slices, [For] derives one for an ordinary Go type, and [Func] makes one of two
// functions. The built-in encodings do not change between releases, and damaged
// bytes make them return an error, never panic. A codec says nothing about its
// type on the wire, so the writer and the reader must agree on it.
//
// # Not for users
//
// A program needs only the codecs. The names that are marked "not for users", and
// their methods, are exported because package netstack lays records out with them.
//
// In a stream, each record or event follows a header that gives its length:
//
//	+--------+---------+
//	| 0..253 | payload |              a record of that many bytes
//	+--------+---------+
//	+-----+------------+---------+
//	| 254 | uint32, LE | payload |    a record of any length
//	+-----+------------+---------+
//	| 255 | uint32, LE | payload |    an event
//	+-----+------------+---------+
//
// Both header and payload may be split anywhere between buffers. A record that
// fits its buffer is encoded and read in place. One that does not is put
// together in scratch space, which is outside an endpoint's memory budget.
// [SpanningRecordSerializer] and [SpanningRecordDeserializer] do this.
package serializer
