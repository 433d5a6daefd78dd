//go:build peers && unix

package storage_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	hapi "k8s.io/helm/pkg/proto/hapi/release"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/peertest"
	"fluxmigrate/internal/rules/rulestest"
	"fluxmigrate/internal/tiller/tillertest"
)

const sqlUser, sqlPassword = "ledger", "tangerine"

// migrate runs the program with a connection string, and returns all that it prints.
func (f *fixture) migrate(connection string, exit int, args ...string) string {
	f.t.Helper()
	cmd := peertest.New(f.t, f.Server).Command("migrate", args...)
	cmd.Env = append(cmd.Env, "MIGRATE_TILLER_SQL="+connection)
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != exit || strings.Contains(string(out), sqlPassword) || strings.Contains(string(out), sqlUser) {
		f.t.Fatalf("migrate %v: exit %d, want %d and no login in\n%s", args, cmd.ProcessState.ExitCode(), exit, out)
	}
	return string(out)
}

func mentions(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
		t.Errorf("no %q in\n%s", part, text)
	}
}

func TestPeersTillerWithSQLStorage(t *testing.T) {
	f := newFixture(t)
	connection, conn := peertest.StartPostgres(t, sqlUser, sqlPassword)
	tiller := f.CreateYAML(t, f.tiller, tillerDeployment(`--storage=sql, "--sql-connection-string=`+connection+`"`))[0]
	mentions(t, f.migrate(connection, 2, "storage", "convert"), "no table releases")

	helm2 := startTiller(f, cluster.SQL, "-sql-connection-string", connection)
	helm2(true, "install", shopChart, "--name", "web", "--namespace", f.apps, "--set", "build=1")
	helm2(true, "upgrade", "web", shopChart, "--set", "build=2")
	f.release("web", deployed) // From before Tiller moved to SQL.
	rows := func() (all string) {
		f.must(conn.QueryRow(t.Context(), "SELECT string_agg(xmin::text || key, ' ' ORDER BY key) FROM releases").Scan(&all))
		return all
	}
	before := rows()

	mentions(t, f.migrate("", 1, "storage", "convert", "-t", f.tiller), "its database is not connected")
	mentions(t, f.migrate(strings.Replace(connection, sqlPassword, "wrong", 1), 2, "storage", "convert"), "refuses the user name or the password")
	mentions(t, f.migrate(strings.Replace(connection, "/postgres?", "/template1?", 1), 2, "storage", "convert"), "another database")
	mentions(t, f.migrate(connection+"&binary_parameters=yes", 2, "storage", "convert"), "such as binary_parameters")
	mentions(t, f.migrate(connection, 0, "inspect", "--cluster", "-v", t.TempDir()), "Helm v2 holds "+f.apps+"/web in "+f.tiller+"/sql")
	mentions(t, f.migrate(connection, 1, "storage", "cleanup", "-t", f.tiller, "--tiller"), "still holds web")

	mentions(t, f.migrate(connection, 0, "storage", "convert", "-t", f.tiller, "--write"), "tiller-records-left-over")
	equal(t, list("1 superseded", "2 deployed"), f.history("web"))

	// Tiller goes on, and changes the status of a row that has been read.
	helm2(true, "upgrade", "web", shopChart, "--set", "build=3")
	equal(t, false, before == rows())
	before = rows()
	f.migrate(connection, 0, "storage", "convert", "-t", f.tiller, "--write")
	equal(t, list("1 superseded", "2 superseded", "3 deployed"), f.history("web"))

	backup := filepath.Join(t.TempDir(), "backup")
	mentions(t, f.migrate(connection, 0, "storage", "cleanup", "-t", f.tiller, "--tiller", "--write", "--backup", backup), "pg_dump")
	equal(t, true, f.Client.Delete(t.Context(), tiller) != nil)
	equal(t, before, rows())

	// With Tiller gone, the user says whose database it is. The file is as PowerShell's editor saves it.
	mentions(t, f.migrate(connection, 2, "storage", "convert"), "--tiller-sql-file NAMESPACE=FILE")
	file := filepath.Join(t.TempDir(), "connection.txt")
	f.must(os.WriteFile(file, []byte("\ufeff"+connection+"\r\n"), 0o600))
	mentions(t, f.migrate("", 0, "storage", "convert", "-s", "sql", "--tiller-sql-file", f.tiller+"="+file), "1 unchanged")
	f.useHelmV3(3, 3)

	t.Run("a password that needs quoting", func(t *testing.T) {
		const odd = sqlPassword + ` @/#%?$=`
		_, err := conn.Exec(t.Context(), "CREATE ROLE reader LOGIN PASSWORD '"+odd+"'; GRANT SELECT ON releases TO reader")
		f.must(err)
		server := conn.Config()
		for text, exit := range map[string]int{
			strings.Replace(connection, sqlUser+":"+sqlPassword, url.UserPassword("reader", odd).String(), 1):       0,
			fmt.Sprintf("host=%s port=%d user=reader password='%s' dbname=postgres", server.Host, server.Port, odd): 0,
			strings.Replace(connection, sqlUser+":"+sqlPassword, "reader:"+sqlPassword+"%", 1):                      2,
		} {
			f.must(os.WriteFile(file, []byte(text), 0o600))
			f.migrate("", exit, "storage", "convert", "-s", "sql", "--tiller-sql-file", f.tiller+"="+file)
		}
	})

	t.Run("rows past a page, and one too large for a Secret", func(t *testing.T) {
		f := newFixture(t)
		noise := make([]byte, 1<<20+1000)
		_, _ = rand.Read(noise)
		large := tillertest.Revision(f.apps, "large", 1, deployed)
		large.Manifest += "\n# " + base64.StdEncoding.EncodeToString(noise)
		all := []*hapi.Release{large}
		for version := range int32(120) {
			all = append(all, tillertest.Revision(f.apps, "long", version+1, superseded))
		}
		all[len(all)-1].Info.Status.Code = deployed
		for _, rel := range all {
			record := tillertest.ConfigMap(f.tiller, rel)
			_, err := conn.Exec(t.Context(), "INSERT INTO releases VALUES ($1, $2, $3, $4, $5, 'TILLER', 0, 0)",
				record.Name, record.Data["release"], rel.Name, rel.Version, record.Labels["STATUS"])
			f.must(err)
		}
		f.must(f.live.ConnectSQL(t.Context(), cluster.SQLConnection{Namespace: f.tiller, Text: connection}))
		f.opts.Names = list("large", "long")
		expect(t, f.convert(), list("large blocked", "long converted"), rulestest.Raises("helm3-record-too-large"))
		equal(t, 120, len(f.history("long")))
	})
}
