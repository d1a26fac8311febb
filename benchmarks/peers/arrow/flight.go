package main

import (
	"context"
	"log"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// gRPC's own windows and buffers, 64 KiB and 32 KiB, would hold Flight back.
const (
	windowBytes  = 16 << 20
	bufferBytes  = 256 << 10
	messageBytes = 1 << 30
)

type flightService struct {
	flight.BaseFlightServer
	batch arrow.RecordBatch
}

func (s *flightService) DoGet(_ *flight.Ticket, stream flight.FlightService_DoGetServer) error {
	for w := flight.NewRecordWriter(stream, ipc.WithSchema(s.batch.Schema())); ; {
		if err := w.Write(s.batch); err != nil {
			return err
		}
	}
}

func startFlight(batch arrow.RecordBatch) {
	server := flight.NewServerWithMiddleware(nil, grpc.WriteBufferSize(bufferBytes))
	must(0, server.Init("127.0.0.1:0"))
	server.RegisterFlightService(&flightService{batch: batch})
	go func() { must(0, server.Serve()) }()
	client := must(flight.NewClientWithMiddleware(server.Addr().String(), nil, nil,
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
		grpc.WithInitialWindowSize(windowBytes), grpc.WithInitialConnWindowSize(windowBytes), grpc.WithReadBufferSize(bufferBytes),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(messageBytes))))
	go func() {
		r := must(flight.NewRecordReader(must(client.DoGet(context.Background(), &flight.Ticket{}))))
		for r.Next() {
			consume(r.RecordBatch())
		}
		log.Fatal("the stream has ended: ", r.Err())
	}()
}
