// Command testprovider is a provider, on protocol 6, that does what real ones do rarely or out of sight.
// Tests get it from testenv.TestProvider, whose comment describes it. Nothing imports it.
package main

import (
	"context"
	"fmt"
	"os"
	"path"

	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
	"google.golang.org/grpc"
)

func main() {
	record("start")
	// tf6server.Serve takes no interceptors, and only they see every call.
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: plugin.HandshakeConfig{
			ProtocolVersion:  6,
			MagicCookieKey:   "TF_PLUGIN_MAGIC_COOKIE",
			MagicCookieValue: "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
		},
		Plugins: plugin.PluginSet{"provider": &tf6server.GRPCProviderPlugin{
			Name:         "furrow.test/furrow/probe",
			GRPCProvider: providerserver.NewProtocol6(probe{}),
		}},
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(
				options, grpc.ChainUnaryInterceptor(recordCall), grpc.ChainStreamInterceptor(recordStream),
			)...)
		},
	})
}

func recordCall(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	record(path.Base(info.FullMethod))
	return handle(ctx, request)
}

func recordStream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	record(path.Base(info.FullMethod))
	return handle(server, stream)
}

// record appends "PID EVENT" to the log, if there is one. It panics rather than lose a line, since tests rely on what
// is absent.
func record(event string) {
	name := os.Getenv("PROBE_LOG")
	if name == "" {
		return
	}
	log, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		panic(err)
	}
	defer log.Close()
	if _, err := fmt.Fprintln(log, os.Getpid(), event); err != nil {
		panic(err)
	}
}
