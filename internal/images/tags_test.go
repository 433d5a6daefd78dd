package images

import (
	"slices"
	"strings"
	"testing"

	"fluxmigrate/internal/manifest"
)

func TestLinesOfTagsNeedNotBeYAML(t *testing.T) {
	for _, text := range []string{"shop/cart:1\n# newer\nshop/cart:2\n", "\tshop/cart:1\r\n\tshop/cart:2", "\ufeffshop/cart:1\n\ufeffshop/cart:2\n"} {
		c, err := ParseCatalog(manifest.Parse("tags", []byte(text)))
		if got := c[FullName("shop/cart")]; err != nil || !slices.Equal(got, []string{"1", "2"}) {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestBadCatalogs(t *testing.T) {
	for text, want := range map[string]string{
		"shop/cart:1\n# newer\nshop/cart\n": "tags:3: write one image:tag",
		"shop/cart: [1]\nshop/cart: [2]\n":  "tags:2: shop/cart is there twice",
		"shop/cart:\n\t- 1\n":               "tags:2: found character",
	} {
		if _, err := ParseCatalog(manifest.Parse("tags", []byte(text))); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
