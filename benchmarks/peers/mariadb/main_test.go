package main

import (
	"database/sql"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestConnectionsPerVariant(t *testing.T) {
	if _, err := exec.LookPath("mariadbd"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("needs mariadbd, from Debian's mariadb-server")
	}
	var calls []int64
	require.NoError(t, withServer(t.Context(), func(db *sql.DB) error {
		variants, err := compare(t.Context(), db, 20)
		for _, variant := range variants {
			calls = append(calls, variant.Calls)
		}
		return err
	}))
	require.Equal(t, []int64{20, 1, 20, 1}, calls)
}
