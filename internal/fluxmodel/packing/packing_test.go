package packing

import (
	"testing"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/tree"
)

func TestPick(t *testing.T) {
	versions := []string{"1.0.0", "v1.2.0", "1.10.0", "2.0.0-rc.1", "nightly", "1.11", "1.012.0"}
	for _, c := range []struct {
		ranges       Ranges
		wanted, want string
	}{
		{AnyVersion, "", "1.012.0"}, {AnyVersion, "~1.11", "1.11"}, {AnyVersion, "1.2.0", "v1.2.0"}, {AnyVersion, "nightly", "nightly"},
		{AnyVersion, ">=2.0.0-0", "2.0.0-rc.1"}, {AnyVersion, "3", ""}, {AnyVersion, "latest", ""},
		{ThreeNumbers, "*", "1.012.0"}, {ThreeNumbers, "~1.11", ""}, {ThreeNumbers, "1.11", "1.11"},
		{StrictVersions, "*", "1.10.0"}, {StrictVersions, "~1.2", "v1.2.0"}, {StrictVersions, "1.012.0", "1.012.0"},
	} {
		if got, ok := c.ranges.Pick(versions, c.wanted); got != c.want || ok != (c.want != "") {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestWithMetadata(t *testing.T) {
	for version, want := range map[string]string{"1.2.3": "1.2.3+7", "v1.2": "1.2.0+7", "21.03.1-rc.1+old": "21.3.1-rc.1+7"} {
		if got := WithMetadata(version, "7"); got != want {
			t.Errorf("%s becomes %s, want %s", version, got, want)
		}
	}
}

func TestKeepUndoesAnOmission(t *testing.T) {
	for _, name := range []string{"a/logo.png", "a/skin.tar.gz", "a/[x]*.yml/cloudbuild.yaml", "a/.github/b", "a/.gitignore"} {
		repository := Repository{Tree: tree.InMemory(map[string][]byte{name: nil}, nil), Dir: ".", Path: "deploy"}
		packer := Packer{Target: fluxapi.Newest()}
		omitted := NewArtifact(repository, packer).Omits(name)
		if omitted == nil || *omitted != (Omission{"deploy/" + name, IgnoredByDefault}) {
			t.Fatalf("%s: the omission is %v", name, omitted)
		}
		packer.Ignore = omitted.Keep()
		if NewArtifact(repository, packer).Omits(name) != nil {
			t.Errorf("%s does not keep %s", packer.Ignore, name)
		}
	}
}

func TestRoleOf(t *testing.T) {
	for name, want := range map[string]Role{
		"templates/a.yaml": Rendering, "templates/NOTES.txt": Data, "values.yaml": Rendering, "crds/a.yaml": Setup, "files/values.yaml": Data,
		"charts/db-1.0.0.tgz": Rendering, "charts/db/templates/_a.tpl": Rendering, "charts/db/icon.png": Data, "charts/.gitignore": Data,
	} {
		if got := RoleOf(name); got != want {
			t.Errorf("%s has the role %d, want %d", name, got, want)
		}
	}
}
