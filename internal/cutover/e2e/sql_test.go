//go:build e2e

package e2e

import (
	"path/filepath"
	"testing"

	hapi "k8s.io/helm/pkg/proto/hapi/release"

	"fluxmigrate/internal/peertest"
	"fluxmigrate/internal/tiller/tillertest"
)

// A release whose records are rows in PostgreSQL goes to Flux v2, back to Tiller, and over again.
func TestTillerWithSQLStorage(t *testing.T) {
	// No output may show this password.
	connection, database := peertest.StartPostgres(t, "tiller", password)
	w := layout{tillerArgs: []string{"--storage=sql", "--sql-connection-string=" + connection}}.start(t, cart)
	file := filepath.Join(w.dir, "connection.txt")
	w.write(file, connection)
	connected := " --timeout 1m --tiller-sql-file " + file
	rows := func() (all string) {
		w.must(database.QueryRow(t.Context(), "SELECT string_agg(xmin::text || key, ' ' ORDER BY key) FROM releases").Scan(&all))
		return all
	}
	// This record is left from the time before the database.
	left := tillertest.Revision("shop", cart.helmName(), 7, hapi.Status_DEPLOYED)
	left.Chart = storedChart(w.chart())
	w.must(w.Client.Create(t.Context(), tillertest.ConfigMap("kube-system", left)))
	w.convert("migration")
	uids, before := w.uids(cart), rows()

	w.cutover(2, "run --yes", "--tiller-sql-file", "Nothing was changed")
	w.cutover(0, "run --yes"+connected, "Converted the Helm v2 history", "awaiting-merge")
	w.requireHandedOver(cart)
	w.equal("the history", "1 superseded, 2 deployed", w.history(cart))
	w.equal("Tiller's rows", before, rows())

	// Going back needs no connection.
	synced := w.awaitOperator(cart)
	w.cutover(0, "rollback --yes --timeout 1m", "rolled-back")
	synced()
	w.requireReturned(cart)

	w.cutover(0, "run --yes"+connected, "awaiting-merge")
	w.merge("migration")
	w.cutover(0, "run --yes --merged master"+connected, "complete")
	w.requireHandedOver(cart)
	w.equal("the objects", uids, w.uids(cart))
}
