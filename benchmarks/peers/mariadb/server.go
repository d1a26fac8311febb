package main

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-sql-driver/mysql"
)

const startTimeout = 30 * time.Second

// withServer runs use against a new server. Its root has no password, so it
// listens only on a Unix socket in a private folder.
func withServer(ctx context.Context, use func(*sql.DB) error) error {
	account, err := user.Current()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "mariadb")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	command := func(name string, args ...string) *exec.Cmd {
		return exec.CommandContext(ctx, name, append([]string{"--no-defaults", "--user=" + account.Username, "--datadir=" + filepath.Join(dir, "data")}, args...)...)
	}
	if out, err := command("mariadb-install-db", "--skip-test-db", "--auth-root-authentication-method=normal").CombinedOutput(); err != nil {
		return fmt.Errorf("mariadb-install-db: %w\n%s", err, out)
	}
	cfg := mysql.NewConfig()
	cfg.User, cfg.Net, cfg.Addr, cfg.InterpolateParams, cfg.MultiStatements = "root", "unix", filepath.Join(dir, "socket"), true, true
	server := command("mariadbd", "--skip-networking", "--socket="+cfg.Addr)
	if err := server.Start(); err != nil {
		return err
	}
	defer func() { _, _ = server.Process.Kill(), server.Wait() }() // its data is thrown away
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return err
	}
	db := sql.OpenDB(connector)
	defer db.Close()
	ping := func() (struct{}, error) { return struct{}{}, db.PingContext(ctx) }
	if _, err := backoff.Retry(ctx, ping, backoff.WithMaxElapsedTime(startTimeout)); err != nil {
		return fmt.Errorf("mariadbd did not start: %w", err)
	}
	return use(db)
}
