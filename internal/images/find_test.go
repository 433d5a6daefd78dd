package images

import (
	"fmt"
	"strings"
	"testing"

	"fluxmigrate/internal/manifest"
)

func TestFind(t *testing.T) {
	const release, custom = "apiVersion: helm.fluxcd.io/v1\nkind: HelmRelease\n", "apiVersion: example.com/v1\nkind: App\n"
	for _, c := range []struct{ object, want string }{
		{release + "spec: {values: {image: 'a/b:1'}}", "chart-image a/b 1 spec.values.image 0"},
		{release + "spec: {values: {db: {image: b, tag: v1, registry: r.io}}}", "db r.io/b v1 spec.values.db.tag 1"},
		{release + "spec: {values: {image: {repository: 'r.io:5000/b:1'}}}", "chart-image r.io:5000/b 1 spec.values.image.repository 0"},
		{release + "spec: {values: {image: {registry: r.io, repository: 'b:1'}}}", "chart-image r.io/b 1 spec.values.image.repository 2"},
		{release + "spec: {values: {image: {tag: x}, a: {b: {image: 'c:1'}}}}", ""},
		{release + "metadata: {annotations: {repository.fluxcd.io/db: x.name, tag.fluxcd.io/db: x.v}}\nspec: {values: {db: {image: 'old:1'}, x: {name: new, v: '2'}}}",
			"db new 2 spec.values.x.v 1"},
		{release + "metadata: {annotations: {repository.fluxcd.io/db: nowhere}}", "astray nowhere"},
		{"apiVersion: batch/v1\nkind: Job\nspec: {template: {spec: {containers: [{name: a, image: 'b:1'}]}}}", ""},
		{custom + "metadata: {name: own}\nspec: {image: 'b:1'}\nstatus: {image: 'b:0'}", "own b 1 spec.image 0"},
		{custom + "spec: {db: {repository: b, tag: v1}, git: {repository: a/b, tag: v2}}", "db b v1 spec.db.tag 1"},
		{custom + "spec: {sidecarImage: 'b:1', steps: [{name: s, image: {repository: c, tag: v2}}]}",
			"sidecarImage b 1 spec.sidecarImage 0; s c v2 spec.steps.0.image.tag 1"},
		{custom + "metadata: {name: own, annotations: {fluxcd.io/image-path: 'spec.run[].from, spec.gone'}}\nspec: {image: 'x:1', run: [{name: a, from: 'b:1'}]}",
			"a b 1 spec.run.0.from 0; astray spec.gone"},
	} {
		found, astray := Find(manifest.Parse("", []byte(c.object)).Docs[0], nil)
		var got []string
		for _, i := range found {
			got = append(got, fmt.Sprintf("%s %s %s %s %d", i.Container, i.Name, i.Tag, i.Field, i.Shape))
		}
		for _, a := range astray {
			got = append(got, "astray "+a.Value)
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s\ngot  %q\nwant %s", c.object, got, c.want)
		}
	}
}
