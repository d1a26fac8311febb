package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cluster/cli/options"
	"github.com/sluice/sluice/cluster/httpapi"
	"github.com/sluice/sluice/cluster/internal/build"
	"github.com/sluice/sluice/netstack/credentials"
)

const (
	defaultHTTPAddr = "127.0.0.1:8081"

	httpReadTimeout    = 30 * time.Second
	httpIdleTimeout    = 2 * time.Minute
	httpDrainTimeout   = 3 * time.Second
	httpMaxHeaderBytes = 64 << 10
)

func (p program) nodeCommand() *cobra.Command {
	var (
		node nodeFlags
		cfg  cluster.NodeConfig
		web  webFlags
	)
	cmd := &cobra.Command{
		Use:   "node",
		Short: "Be a standing node, with an HTTP API and a dashboard",
		Long: `Be a standing node, with an HTTP API and a dashboard.

With no flags this is a cluster of one, on loopback. SIGTERM or Ctrl-C fails the
running jobs and stops the node.

Every flag can also come from the environment: --data-dir from SLUICE_DATA_DIR,
and so on. The command line wins.`,
		Example: p.examples("node", "node --peers 127.0.0.1:7100,127.0.0.1:7101 --rank 1 --http 127.0.0.1:8082"),
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := fillFromEnvironment(cmd.Flags()); err != nil {
				return err
			}
			if cfg.MaxJobs < 1 || cfg.History < 1 {
				return options.Usagef("--max-jobs and --history must be at least 1")
			}
			if cfg.Config, err = node.config(p); err != nil {
				return err
			}
			return serveNode(cmd.Context(), cfg, web)
		},
	}
	flags := cmd.Flags()
	node.register(flags)
	web.register(flags)
	flags.StringVar(&cfg.DataDir, "data-dir", ".", "`folder` outside which jobs can neither read nor write")
	flags.StringSliceVar(&cfg.AllowDial, "allow-dial", nil, "`host:port` that jobs may connect to, where either half may be *; repeatable")
	flags.IntVar(&cfg.MaxJobs, "max-jobs", 16, "running jobs at which more are refused")
	flags.IntVar(&cfg.History, "history", 100, "ended jobs to remember")
	return cmd
}

func fillFromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		name := "SLUICE_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !f.Changed {
			if bad := flags.Set(f.Name, value); bad != nil {
				err = options.Usagef("$%s: %w", name, bad)
			}
		}
	})
	return err
}

// webFlags configure a node's HTTP server.
type webFlags struct {
	addr      string
	tokenFile string
	tls       credentials.Files
	pprof     bool
}

func (f *webFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.addr, "http", defaultHTTPAddr, "`address` of the API and the dashboard")
	flags.StringVar(&f.tokenFile, "token-file", "", "`file` with the token that HTTP clients must show (or set $SLUICE_TOKEN)")
	flags.StringVar(&f.tls.Cert, "http-tls-cert", "", "PEM `file` with a certificate, to serve HTTPS")
	flags.StringVar(&f.tls.Key, "http-tls-key", "", "PEM `file` with that certificate's private key")
	flags.BoolVar(&f.pprof, "pprof", false, "serve Go's profiles under /debug/pprof/")
}

func (f webFlags) listen() (l net.Listener, cfg httpapi.Config, url string, err error) {
	if (f.tls.Cert == "") != (f.tls.Key == "") {
		return nil, cfg, "", options.Usagef("--http-tls-cert and --http-tls-key go together")
	}
	secure, err := credentials.TLS(f.tls)
	if err != nil {
		return nil, cfg, "", err
	}
	cfg.Pprof = f.pprof
	if cfg.Token, err = readToken(f.tokenFile); err != nil {
		return nil, cfg, "", err
	}
	switch l, err = httpapi.Listen(f.addr, cfg); {
	case errors.Is(err, httpapi.ErrNeedsToken):
		return nil, cfg, "", options.Usagef("--http %w: give --token-file or set $SLUICE_TOKEN", err)
	case err != nil:
		return nil, cfg, "", fmt.Errorf("--http: %w", err)
	case secure != nil:
		return tls.NewListener(l, secure), cfg, "https://" + l.Addr().String(), nil
	}
	return l, cfg, "http://" + l.Addr().String(), nil
}

func serveNode(ctx context.Context, cfg cluster.NodeConfig, web webFlags) error {
	listener, api, url, err := web.listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	node, err := cluster.Start(ctx, cfg)
	if err != nil {
		return explainInsecure(err)
	}
	log := cfg.Logger
	server := &http.Server{
		Handler:     httpapi.NewHandler(node, api),
		ReadTimeout: httpReadTimeout, IdleTimeout: httpIdleTimeout, MaxHeaderBytes: httpMaxHeaderBytes,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	log.Info("node started", "url", url, "rank", cfg.Rank, "nodes", len(node.Nodes()), "data_dir", cfg.DataDir, "version", build.Version())

	select {
	case err = <-served:
	case <-ctx.Done():
		log.Info("node stopping", "cause", context.Cause(ctx).Error())
	}
	// The node goes first, so that the clients who follow its jobs are told why they ended.
	err = errors.Join(err, node.Close())
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), httpDrainTimeout)
	defer cancel()
	if server.Shutdown(drain) != nil {
		err = errors.Join(err, server.Close())
	}
	return err
}
