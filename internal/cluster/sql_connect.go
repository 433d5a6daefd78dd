package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"k8s.io/apimachinery/pkg/util/validation"

	"fluxmigrate/internal/manifest"
)

// sqlVariable holds the connection string of a Tiller's database. No flag takes one, as others can see a command line.
const sqlVariable = "MIGRATE_TILLER_SQL"

// HowToReadSQL is the remedy for a Tiller whose database is not connected.
const HowToReadSQL = "For SQL, put the database's connection string into " + sqlVariable + ", or into a file for --tiller-sql-file."

// SQLConnection leads to the database of a Tiller that runs with --storage=sql.
type SQLConnection struct {
	// Namespace is the Tiller's. If it is empty, the cluster must have just one such Tiller.
	Namespace string
	// Text is the connection string. It is secret: never print it.
	Text string
}

// sqlConnections returns the connections of --tiller-sql-file, or else the variable's.
func (f *Flags) sqlConnections() ([]SQLConnection, error) {
	if text := os.Getenv(sqlVariable); text != "" && len(f.sqlFiles) == 0 {
		return []SQLConnection{{Text: text}}, nil
	}
	var all []SQLConnection
	for _, file := range f.sqlFiles {
		var c SQLConnection
		if namespace, rest, named := strings.Cut(file, "="); named && len(validation.IsDNS1123Label(namespace)) == 0 {
			c.Namespace, file = namespace, rest
		}
		raw, err := os.ReadFile(file)
		if err != nil {
			// The message leaves out the file's name, which may be a connection string that was given by mistake.
			return nil, fmt.Errorf("--tiller-sql-file must name a file with a connection string in it: %w", errors.Unwrap(err))
		}
		c.Text = manifest.Text(raw)
		all = append(all, c)
	}
	return all, nil
}

// ConnectSQL lets the cluster read a Tiller's database, and tries that once. Call it before any other use of the cluster.
func (l *Live) ConnectSQL(ctx context.Context, c SQLConnection) error {
	text := strings.TrimSpace(c.Text)
	config, err := pgxpool.ParseConfig(text)
	if _, unread := errors.AsType[*fs.PathError](err); unread {
		return errors.New("the connection string of Tiller's database names a file that cannot be read here; " +
			"copy its sslrootcert, sslcert and sslkey from Tiller's pod, and correct their paths")
	}
	if err != nil || text == "" {
		return errors.New("the connection string of Tiller's database is not valid; write it as " +
			"postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any of %, /, ?, # and @ in the password percent-encoded")
	}
	// A pooler such as PgBouncer may not keep prepared statements.
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec
	store, err := l.storeFor(ctx, c.Namespace, config.ConnConfig.Database)
	if err != nil {
		return err
	}
	if l.databaseOf(store) != nil {
		return fmt.Errorf("--tiller-sql-file gives two databases for the Tiller in %s; leave one out", store.Namespace)
	}
	db := &database{store: store}
	if db.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config); err != nil {
		return databaseError{err}
	}
	if _, err := l.page(ctx, db, rowQuery{metadataOnly: true, limit: 1}); err != nil {
		db.pool.Close()
		return err
	}
	l.databases = append(l.databases, db)
	return nil
}

// storeFor finds the Tiller that a database belongs to. Another Tiller's history would make Helm upgrade from the wrong
// manifest, so it never guesses.
func (l *Live) storeFor(ctx context.Context, namespace, databaseName string) (Store, error) {
	found, err := FindControllers(ctx, l, "")
	if err != nil && !Refused(err) {
		return Store{}, err
	}
	tillers := slices.DeleteFunc(found.Tillers, func(t Tiller) bool {
		return t.Store.Driver != SQL || (namespace != "" && t.Store.Namespace != namespace)
	})
	if namespace == "" && len(tillers) != 1 {
		return Store{}, fmt.Errorf("a Tiller's database is given, and %d Tillers are seen to run with --storage=sql; "+
			"say whose it is with --tiller-sql-file NAMESPACE=FILE, or unset %s", len(tillers), sqlVariable)
	}
	for _, t := range tillers {
		namespace = t.Store.Namespace
		if t.Database != "" && t.Database != databaseName {
			return Store{}, fmt.Errorf("the connection string names another database than that of the Tiller in %s does; "+
				"take it from that Tiller's --sql-connection-string", namespace)
		}
	}
	return Store{Namespace: namespace, Driver: SQL}, nil
}

// databaseNameIn returns the database of a Tiller's own connection string, or "" if a variable may decide it.
func databaseNameIn(text string) string {
	if text == "" {
		return ""
	}
	config, err := pgconn.ParseConfig(text)
	if err != nil || strings.Contains(config.Database, "$") {
		return ""
	}
	return config.Database
}
