// Command mariadb inserts rows into a MariaDB server of its own, through map
// and through mapPartition, and prints one line of JSON.
package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/benchmarks/internal/report"
	"github.com/sluice/sluice/operators"
)

func main() {
	rows := pflag.Int64("rows", 2000, "rows per variant")
	pflag.Parse()
	if err := run(*rows); err != nil {
		log.Fatal(err)
	}
}

func run(rows int64) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return withServer(ctx, func(db *sql.DB) error {
		variants, err := compare(ctx, db, rows)
		if err != nil {
			return err
		}
		return json.NewEncoder(os.Stdout).Encode(map[string][]report.Variant{"variants": variants})
	})
}

type ids = operators.Stream[int64]

func compare(ctx context.Context, db *sql.DB, rows int64) (results []report.Variant, err error) {
	var calls int64
	// connect is the set-up. With no idle connections kept, each call dials anew.
	db.SetMaxIdleConns(0)
	connect := func(use func(*sql.Conn) error) error {
		calls++
		conn, err := db.Conn(ctx)
		if err != nil {
			return err
		}
		return errors.Join(use(conn), conn.Close())
	}
	insert := func(conn *sql.Conn, id int64) error {
		_, err := conn.ExecContext(ctx, "INSERT INTO bench.rows VALUES (?)", id)
		return err
	}
	perRecord := func(in ids) ids {
		return operators.Map(in, func(id int64) (int64, error) {
			return id, connect(func(conn *sql.Conn) error { return insert(conn, id) })
		})
	}
	perPartition := func(in ids) ids {
		return operators.MapPartition(in, func(_ *operators.TaskContext, values iter.Seq[int64], out operators.Collector[int64]) error {
			return connect(func(conn *sql.Conn) error {
				for id := range values {
					if err := errors.Join(insert(conn, id), out.Collect(id)); err != nil {
						return err
					}
				}
				return nil
			})
		})
	}
	for _, commit := range []struct {
		name  string
		flush int
	}{{"insert, synced to disk", 1}, {"insert, not synced", 2}} {
		for _, variant := range []struct {
			name  string
			apply func(ids) ids
		}{{"chained map", perRecord}, {"mapPartition", perPartition}} {
			if _, err := db.ExecContext(ctx, `SET GLOBAL innodb_flush_log_at_trx_commit = ?;
				CREATE OR REPLACE DATABASE bench; CREATE TABLE bench.rows (id BIGINT PRIMARY KEY)`, commit.flush); err != nil {
				return nil, err
			}
			calls = 0
			job := operators.NewJob("insert")
			operators.ForEach(variant.apply(operators.Sequence(job, 0, rows)), func(int64) error { return nil })
			result, err := operators.Run(ctx, job, operators.RunConfig{Parallelism: 1})
			if err != nil {
				return nil, err
			}
			var stored int64
			if err := db.QueryRowContext(ctx, "SELECT COUNT(*) FROM bench.rows").Scan(&stored); err != nil {
				return nil, err
			} else if stored != rows {
				return nil, fmt.Errorf("%s stored %d rows of %d", variant.name, stored, rows)
			}
			results = append(results, report.NewVariant(variant.name, commit.name, rows, calls, result.Elapsed))
		}
	}
	return results, nil
}
