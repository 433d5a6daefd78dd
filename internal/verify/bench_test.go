package verify

import (
	"fmt"
	"strings"
	"testing"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
)

func BenchmarkCompare(b *testing.B) {
	was, is := shop(b)
	for _, n := range []int{1000, 10000} {
		before, after := files{}, files{"sources.yaml": is["common/sources.yaml"]}
		for i := range n {
			file, name := fmt.Sprintf("team%d/app%d.yaml", i/100, i), fmt.Sprintf("app%d", i)
			before[file], after[file] = strings.ReplaceAll(was["common/orders.yaml"], "orders", name), strings.ReplaceAll(is["common/orders.yaml"], "orders", name)
		}
		r, err := inventory.New(before.tree(), config.Config{}, []string{"."})
		if err != nil {
			b.Fatal(err)
		}
		later := r.Later(after.tree())
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				if result := Converted(r, later); len(result.Differences) > 0 || len(result.Pairs) != n {
					b.Fatal(printed(result))
				}
			}
		})
	}
}
