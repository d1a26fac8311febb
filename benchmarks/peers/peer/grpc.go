package main

import (
	"context"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// streamGRPC sends a message per record, or per batch of records.
func streamGRPC(batched bool) {
	open := serveGRPC(func(message []byte) {
		count := int64(1)
		if batched {
			count, _ = parse(message)
		}
		received.Add(count)
	})
	for range *streams {
		go sendGRPC(open(), *size, batched)
	}
}

func serveGRPC(handle func([]byte)) (open func() grpc.ClientStream) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	server := grpc.NewServer(grpc.InitialWindowSize(1<<20), grpc.InitialConnWindowSize(16<<20), grpc.ReadBufferSize(256<<10),
		grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
			for message := new(wrapperspb.BytesValue); ; handle(message.Value) {
				if err := stream.RecvMsg(message); err != nil {
					return err
				}
			}
		}))
	go func() { must(0, server.Serve(listener)) }()
	conn := must(grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithWriteBufferSize(256<<10), grpc.WithNoProxy()))
	return func() grpc.ClientStream {
		return must(conn.NewStream(context.Background(), &grpc.StreamDesc{ClientStreams: true}, "/peer/Send"))
	}
}

func sendGRPC(stream grpc.ClientStream, size int, batched bool) {
	record := make([]byte, size)
	for message := wrapperspb.Bytes(record); ; must(0, stream.SendMsg(message)) {
		if batched {
			message.Value = fill(message.Value[:0:cap(message.Value)], record, streamBatchBytes-16)
		}
	}
}
