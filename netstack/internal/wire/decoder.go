package wire

// A Sink receives what a Decoder finds. Slices are valid only during the call.
type Sink interface {
	// Control receives a checked frame of any type but Data.
	Control(h Header, payload []byte) error
	// BeginData announces a Data frame with size bytes of the channel's stream.
	BeginData(h Header, size int) error
	// Data receives the next part of those bytes. They are not checked yet.
	Data(part []byte)
	// CommitData says that all of them have come, and have passed the check.
	CommitData(h Header)
}

// A Decoder splits a byte stream into frames, however it is cut up. Plain data
// passes straight through to the Sink, so it is copied once. The zero Decoder
// is ready for use.
type Decoder struct {
	header    [HeaderSize]byte
	filled    int // of header
	frame     envelope
	missing   int // of the payload
	sum       uint32
	streaming bool
	payload   []byte // of a frame that is not streamed
	expander  expander
}

// Feed decodes p. After an error the Decoder is of no further use.
func (d *Decoder) Feed(p []byte, sink Sink) error {
	for len(p) > 0 {
		if d.filled < HeaderSize {
			n := copy(d.header[d.filled:], p)
			if d.filled, p = d.filled+n, p[n:]; d.filled < HeaderSize {
				break
			}
			if err := d.begin(sink); err != nil {
				return err
			}
		}
		part := p[:min(len(p), d.missing)]
		p, d.missing, d.sum = p[len(part):], d.missing-len(part), checksum(d.sum, part)
		if d.streaming {
			sink.Data(part)
		} else {
			d.payload = append(d.payload, part...)
		}
		if d.missing == 0 {
			d.filled = 0
			if err := d.finish(sink); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *Decoder) begin(sink Sink) (err error) {
	if d.frame, err = parseEnvelope(d.header[:]); err != nil {
		return err
	}
	d.missing, d.sum, d.payload = d.frame.length, 0, d.payload[:0]
	if d.streaming = d.frame.Type == TypeData && d.frame.Flags&compressionFlags == 0; d.streaming {
		return sink.BeginData(d.frame.Header, d.frame.length)
	}
	return nil
}

func (d *Decoder) finish(sink Sink) error {
	switch {
	case d.sum != d.frame.sum:
		return ErrChecksum
	case d.frame.Type != TypeData:
		return sink.Control(d.frame.Header, d.payload)
	case !d.streaming:
		if err := d.expand(sink); err != nil {
			return err
		}
	}
	sink.CommitData(d.frame.Header)
	return nil
}

func (d *Decoder) expand(sink Sink) error {
	size, err := expandedSize(d.payload)
	if err != nil {
		return err
	}
	if err := sink.BeginData(d.frame.Header, size); err != nil {
		return err
	}
	data, err := d.expander.expand(d.payload, size, d.frame.Flags)
	if err == nil {
		sink.Data(data)
	}
	return err
}
