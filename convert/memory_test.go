package convert

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"fluxmigrate/inspect"
	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/inventory/inventorytest"
)

// files is a repository in memory.
type files map[string]string

// converted plans a conversion, and returns the plan with the files as it would leave them.
func (f files) converted(tb testing.TB, c config.Config) (*Plan, files) {
	tb.Helper()
	repo := inventorytest.Read(tb, c, f)
	plan, err := NewPlan((*inspect.Inventory)(inventory.Wrap(repo)), Options{})
	if err != nil {
		tb.Fatal(err)
	}
	after, result := files{}, repo.Tree.With(plan.changes)
	for _, name := range result.Files() {
		raw, _ := result.Read(name)
		after[name] = string(raw)
	}
	return plan, after
}

func (f files) String() string {
	var b strings.Builder
	for _, name := range slices.Sorted(maps.Keys(f)) {
		fmt.Fprintf(&b, "-- %s --\n%s", name, f[name])
	}
	return b.String()
}
