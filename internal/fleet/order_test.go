package fleet

import (
	"testing"

	"fluxmigrate/internal/inventory"
)

func TestAClustersNameTellsItsRisk(t *testing.T) {
	for name, want := range map[string]risk{
		"eu/sbox-01": sandbox, "dev2": development, "pre-prod": staging, "NonProd": staging, "UAT": staging,
		"prod-test": production, "eu_live": production, "delivery": unknownRisk, "products": unknownRisk, "print": unknownRisk,
	} {
		if got := riskOf(&inventory.Cluster{Name: name}); got != want {
			t.Errorf("%s has risk %d, want %d", name, got, want)
		}
	}
}
