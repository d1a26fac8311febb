package main

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	pb "google.golang.org/protobuf/types/known/structpb"

	"github.com/sluice/sluice/serializer"
)

// The manual shows this codec. It is here to keep protobuf's types out of the main module.
func TestAProtobufCodec(t *testing.T) {
	codec := serializer.Func(
		func(dst []byte, m *pb.Struct) ([]byte, error) { return proto.MarshalOptions{}.MarshalAppend(dst, m) },
		func(src []byte) (*pb.Struct, error) {
			m := new(pb.Struct)
			return m, proto.Unmarshal(src, m)
		})
	sent, err := pb.NewStruct(map[string]any{"item": "tea"})
	require.NoError(t, err)
	data, err := codec.Append([]byte("x"), sent)
	require.NoError(t, err)
	got, err := codec.Decode(data[1:])
	require.NoError(t, err)
	clear(data)
	require.True(t, proto.Equal(sent, got))
}
