package gateway

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"furrow/internal/worker/plugin"
	"furrow/internal/worker/trace"
)

// listener makes an instance of each connection, since an engine dials once for each provider
// process that it would have started.
type listener struct {
	net.Listener
	provider *provider
}

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	p := l.provider
	return &instance{Conn: conn, provider: p, number: sync.OnceValue(func() int {
		return p.gateway.config.Recorder.Instance(trace.Provider{
			Address:     p.Address,
			Path:        p.Path,
			Digest:      p.digest,
			NeedsSchema: !p.SchemaOptional,
		})
	})}, nil
}

// instance is one provider as the engine sees it.
type instance struct {
	net.Conn
	provider *provider
	// number is the recorder's name for it.
	number func() int

	mu sync.Mutex
	// own is its process, once it is configured.
	own *process
}

// origin is a peer's address that leads a handler to its instance.
type origin struct {
	net.Addr
	instance *instance
}

func (in *instance) RemoteAddr() net.Addr { return origin{in.LocalAddr(), in} }

// Close ends the instance's process: an engine gives no earlier sign that it has finished with one.
func (in *instance) Close() error {
	if own := in.configured(); own != nil {
		go own.end((*plugin.Process).Close)
	}
	return in.Conn.Close()
}

func (in *instance) configured() *process {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.own
}

// process returns where a call goes. done follows the call.
func (in *instance) process(call plugin.Call) (p *process, done func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.own == nil && call == plugin.Configure {
		in.own = in.provider.dedicate()
	}
	if in.own != nil {
		return in.own, func() {}
	}
	shared := in.provider.share()
	return shared, func() { in.provider.release(shared) }
}

// serve handles every call of an engine.
func serve(_ any, stream grpc.ServerStream) error {
	ctx := stream.Context()
	method, _ := grpc.MethodFromServerStream(stream)
	from, _ := peer.FromContext(ctx)
	in, call := from.Addr.(origin).instance, plugin.CallOf(method)
	if call == "" {
		// The engine works without go-plugin's own services, so they are not served.
		return status.Error(codes.Unimplemented, "the gateway serves only provider calls")
	}
	in.provider.called.Store(true)
	if call != plugin.Stop && trace.KindOf(method) == trace.Forbidden {
		in.record(method, nil)(nil, nil)
		return in.relay(call, method, stream)
	}
	var request plugin.Message
	if err := stream.RecvMsg(&request); err != nil {
		return err
	}
	answer, err := in.answer(ctx, call, method, request)
	if err != nil {
		return err
	}
	return stream.SendMsg((*plugin.Message)(&answer))
}

func (in *instance) record(method string, request []byte) (end func(answer []byte, err error)) {
	if r := in.provider.gateway.config.Recorder; r != nil {
		return r.Begin(in.number(), method, request)
	}
	return func([]byte, error) {}
}

// answer handles a call that has one request and one answer.
func (in *instance) answer(ctx context.Context, call plugin.Call, method string, request []byte) ([]byte, error) {
	p := in.provider
	switch {
	case (call == plugin.GetSchema || call == plugin.GetIdentitySchemas) && len(request) == 0:
		return p.constant(call, func() ([]byte, error) { return in.forward(ctx, call, method, nil) })
	case call == plugin.Stop && in.configured() == nil && p.running() == nil:
		return nil, nil
	case call == plugin.ValidateConfig && p.listed:
		answer, err := p.validate(request, func() ([]byte, error) { return in.forward(ctx, call, method, request) })
		// A valid configuration stays out of the trace, which is then the same whether or not it was remembered.
		if err != nil || diagnosed(call, answer) {
			in.record(method, request)(answer, err)
		}
		return answer, err
	}
	if err := p.refuseEmptied(method, request); err != nil {
		return nil, err
	}
	end := in.record(method, request)
	answer, err := in.forward(ctx, call, method, request)
	end(answer, err)
	return answer, err
}

func (in *instance) forward(ctx context.Context, call plugin.Call, method string, request []byte) ([]byte, error) {
	p, done := in.process(call)
	defer done()
	if call == plugin.GetSchema && p.await(ctx) == nil && p.schema != nil {
		return p.schema, nil
	}
	return p.call(ctx, method, request)
}

// relay passes messages both ways, and so suits any kind of call.
func (in *instance) relay(call plugin.Call, method string, engine grpc.ServerStream) error {
	ctx, cancel := context.WithCancel(engine.Context())
	defer cancel()
	p, done := in.process(call)
	defer done()
	if err := p.await(ctx); err != nil {
		return err
	}
	provider, err := p.Conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return err
	}
	go func() {
		// If the stream fails instead, the pump in the opposite direction reports that.
		if pump(engine, provider) == nil {
			_ = provider.CloseSend()
		}
	}()
	return pump(provider, engine)
}

type stream interface {
	RecvMsg(any) error
	SendMsg(any) error
}

// pump returns nil when from has no more to say.
func pump(from, to stream) error {
	for {
		var m plugin.Message
		if err := from.RecvMsg(&m); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := to.SendMsg(&m); err != nil {
			return err
		}
	}
}
