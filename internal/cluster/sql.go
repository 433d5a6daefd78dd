package cluster

import (
	"context"
	"errors"
	"net"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// database is the PostgreSQL database of a Tiller that runs with --storage=sql. It is only read, and never with
// Tiller's own driver, which changes the schema on connecting.
type database struct {
	store Store
	pool  *pgxpool.Pool
}

// A row's xmin changes with every write, as a resourceVersion does. $1 and $2 narrow the rows unless they are empty.
const selectRecords = `
	SELECT key, name, version, status, owner, created_at, modified_at, xmin::text, CASE WHEN $4 THEN '' ELSE body END
	FROM releases
	WHERE $1 IN ('', key) AND $2 IN ('', name) AND key > $3
	ORDER BY key LIMIT $5`

// rowQuery selects a page of rows.
type rowQuery struct {
	key, release string
	// after is the last key of the page before.
	after        string
	metadataOnly bool
	limit        int
}

// page returns rows as the records that Tiller would have written into ConfigMaps, but with no Object.
func (l *Live) page(ctx context.Context, db *database, q rowQuery) (records []Record, err error) {
	err = l.Do(ctx, RequestError{Verb: "read", Resource: "Tiller's database", Namespace: db.store.Namespace}, func() error {
		ctx, cancel := l.withTimeout(ctx)
		defer cancel()
		rows, _ := db.pool.Query(ctx, selectRecords, q.key, q.release, q.after, q.metadataOnly, q.limit) // CollectRows has its error.
		var err error
		if records, err = pgx.CollectRows(rows, db.scan); err != nil {
			return databaseError{err}
		}
		return nil
	})
	return records, err
}

func (l *Live) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if l.config.Timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, l.config.Timeout)
}

func (db *database) scan(row pgx.CollectableRow) (Record, error) {
	r := Record{Driver: SQL}
	var release, status, owner string
	var version, created, modified int
	err := row.Scan(&r.Name, &release, &version, &status, &owner, &created, &modified, &r.ResourceVersion, &r.Payload)
	r.Namespace = db.store.Namespace
	r.Labels = map[string]string{
		"NAME": release, "VERSION": strconv.Itoa(version), "STATUS": status, "OWNER": owner,
		"CREATED_AT": strconv.Itoa(created), "MODIFIED_AT": strconv.Itoa(modified),
	}
	return r, err
}

// sqlRecords lists the records of each connected database that the query covers.
func (l *Live) sqlRecords(ctx context.Context, q Query, each func(Record) error) error {
	selector, err := labels.Parse(q.Selector)
	if err != nil {
		return err
	}
	for _, db := range l.databases {
		if q.Namespace != "" && q.Namespace != db.store.Namespace {
			continue
		}
		if err := l.listRows(ctx, db, selector, q.MetadataOnly, each); err != nil {
			return err
		}
	}
	return nil
}

func (l *Live) listRows(ctx context.Context, db *database, selector labels.Selector, metadataOnly bool, each func(Record) error) error {
	q := rowQuery{metadataOnly: metadataOnly, limit: recordPage}
	if metadataOnly {
		q.limit = metadataPage
	}
	q.release, _ = selector.RequiresExactMatch("NAME")
	for {
		records, err := l.page(ctx, db, q)
		if err != nil {
			return err
		}
		for _, r := range records {
			q.after = r.Name
			if !selector.Matches(labels.Set(r.Labels)) {
				continue
			}
			if err := each(r); err != nil {
				return err
			}
		}
		if len(records) < q.limit {
			return nil
		}
	}
}

func (l *Live) sqlRecord(ctx context.Context, store Store, key string) (Record, error) {
	if db := l.databaseOf(store); db != nil {
		records, err := l.page(ctx, db, rowQuery{key: key, limit: 1})
		if err != nil {
			return Record{}, err
		}
		if len(records) > 0 {
			return records[0], nil
		}
	}
	notFound := apierrors.NewNotFound(schema.GroupResource{Resource: "releases"}, key)
	return Record{}, &RequestError{Verb: "read", Resource: "Tiller's database", Namespace: store.Namespace, Err: notFound}
}

func (l *Live) databaseOf(store Store) *database {
	for _, db := range l.databases {
		if db.store == store {
			return db
		}
	}
	return nil
}

// databaseError names the cause of a failure in words of its own, since pgx's quote parts of the connection string.
type databaseError struct{ cause error }

// The SQLSTATE codes that a wrong connection string leads to.
var sqlStates = map[string]string{
	"28000": "the server refuses this user or this host",
	"28P01": "the server refuses the user name or the password",
	"3D000": "the server has no database of that name",
	"42P01": "it has no table releases, so Tiller has never used it",
	"42703": "its table releases is not Tiller's",
	"42704": "the server does not know one of the connection string's parameters, such as binary_parameters; leave it out",
	"42501": "the user lacks SELECT on the table releases",
}

func (e databaseError) Error() string {
	var server *pgconn.PgError
	var lookup *net.DNSError
	var dial *net.OpError
	switch {
	case errors.As(e.cause, &server) && sqlStates[server.Code] != "":
		return sqlStates[server.Code]
	case errors.As(e.cause, &server):
		return "the server answers with SQLSTATE " + server.Code
	case errors.As(e.cause, &lookup):
		return "its host name is not known here; if only the cluster knows it, connect through `kubectl port-forward`"
	case errors.Is(e.cause, context.DeadlineExceeded):
		return "the server does not answer in time; --request-timeout allows more"
	case errors.As(e.cause, &dial):
		return "the server cannot be reached; check the host and the port"
	}
	return "the connection fails; check the connection string, and its sslmode, with `psql`"
}

func (e databaseError) Unwrap() error { return e.cause }
