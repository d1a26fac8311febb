package layout

import (
	"encoding/binary"
	"unsafe"
)

// A batch moves one field of many values at a time, so the choice of what to do
// is made once for all of them. A block keeps those passes in the first-level cache.
const blockValues = 64

// EncodeBatch writes count values, which start at values, stride bytes apart
// in dst. The layout must have a fixed size.
func (l *Layout) EncodeBatch(dst []byte, stride int, values unsafe.Pointer, count int) {
	for first := 0; first < count; first += blockValues {
		n, at := min(blockValues, count-first), first*stride
		for _, f := range l.fields {
			f.encodeColumn(dst[at:], stride, unsafe.Add(values, uintptr(first)*l.stride+f.offset), int(l.stride), n)
			at += f.size
		}
	}
}

// DecodeBatch is the reverse of EncodeBatch.
func (l *Layout) DecodeBatch(values unsafe.Pointer, count int, src []byte, stride int) {
	for first := 0; first < count; first += blockValues {
		n, at := min(blockValues, count-first), first*stride
		for _, f := range l.fields {
			f.decodeColumn(unsafe.Add(values, uintptr(first)*l.stride+f.offset), int(l.stride), n, src[at:], stride)
			at += f.size
		}
	}
}

// checkedColumn returns the start of records once it knows that n fields fit, so
// that the loops need no bounds checks.
func (f field) checkedColumn(records []byte, stride, n int) unsafe.Pointer {
	_ = records[(n-1)*stride:][f.size-1]
	return unsafe.Pointer(&records[0])
}

func (f field) encodeColumn(dst []byte, stride int, p unsafe.Pointer, step, n int) {
	out := f.checkedColumn(dst, stride, n)
	switch f.kind {
	case kind64:
		for i := range n {
			binary.LittleEndian.PutUint64((*[8]byte)(unsafe.Add(out, i*stride))[:], load64(unsafe.Add(p, i*step)))
		}
	case kind32:
		for i := range n {
			binary.LittleEndian.PutUint32((*[4]byte)(unsafe.Add(out, i*stride))[:], load32(unsafe.Add(p, i*step)))
		}
	case kind16:
		for i := range n {
			binary.LittleEndian.PutUint16(dst[i*stride:], load16(unsafe.Add(p, i*step)))
		}
	case kind8, kindBool:
		for i := range n {
			dst[i*stride] = *(*byte)(unsafe.Add(p, i*step))
		}
	case kindInt32:
		for i := range n {
			binary.LittleEndian.PutUint64(dst[i*stride:], uint64(*(*int)(unsafe.Add(p, i*step))))
		}
	case kindUint32:
		for i := range n {
			binary.LittleEndian.PutUint64(dst[i*stride:], uint64(*(*uint)(unsafe.Add(p, i*step))))
		}
	default:
		for i := range n {
			copy(dst[i*stride:], unsafe.Slice((*byte)(unsafe.Add(p, i*step)), f.size))
		}
	}
}

func (f field) decodeColumn(p unsafe.Pointer, step, n int, src []byte, stride int) {
	in := f.checkedColumn(src, stride, n)
	switch f.kind {
	case kind64:
		for i := range n {
			store64(unsafe.Add(p, i*step), binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(in, i*stride))[:]))
		}
	case kind32:
		for i := range n {
			store32(unsafe.Add(p, i*step), binary.LittleEndian.Uint32((*[4]byte)(unsafe.Add(in, i*stride))[:]))
		}
	case kind16:
		for i := range n {
			store16(unsafe.Add(p, i*step), binary.LittleEndian.Uint16(src[i*stride:]))
		}
	case kind8:
		for i := range n {
			*(*byte)(unsafe.Add(p, i*step)) = src[i*stride]
		}
	case kindBool:
		for i := range n {
			*(*bool)(unsafe.Add(p, i*step)) = src[i*stride] != 0
		}
	case kindInt32, kindUint32:
		for i := range n {
			*(*uint)(unsafe.Add(p, i*step)) = uint(binary.LittleEndian.Uint64(src[i*stride:]))
		}
	default:
		for i := range n {
			copy(unsafe.Slice((*byte)(unsafe.Add(p, i*step)), f.size), src[i*stride:])
		}
	}
}
