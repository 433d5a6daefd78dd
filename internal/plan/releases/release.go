package releases

import (
	"slices"
	"strconv"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

// release is one legacy release as it is deployed. A base that three overlays use gives three.
type release struct {
	*inventory.Object
	// spec is as built. It keeps no values, which stay in their files.
	spec      *legacy.Spec
	hasValues bool
	operator  inventory.Operator
	// stages are the documents that make it: its definition, then each patch.
	stages []stage
	// unbuilt is true if its overlay fails, so that only its definition is known.
	unbuilt bool
	family  *family

	// source is zero if the chart's location is not valid.
	source sourceKey
	// inline is true if it gets spec.chart, and false for a HelmChart called chartName.
	inline    bool
	chartName string
	// postRenderers is nil unless --keep-heritage needs one.
	postRenderers *manifest.Node
	// copies are the ConfigMaps that --localize-values gives it.
	copies []*valuesCopy

	findings []report.Finding
	// declared are the differences that its findings explain.
	declared []verify.Aspect
}

// stage is one document's part in a release.
type stage struct {
	file *manifest.File
	node *manifest.Node
	// step is zero for the definition and for an entry of fluxd's patch file.
	step overlay.Step
	// spec is the release once this document has been applied, and id its name as the next one finds it.
	spec *legacy.Spec
	id   manifest.ID
}

func (s stage) isJSON() bool { return manifest.IsSeq(s.node) }

// line turns a line of the stage's document into one of its file.
func (s stage) line(line int) int {
	if s.step.Patch != nil {
		return s.step.Patch.Body.Line(line)
	}
	return line
}

func (p *planner) findReleases() {
	for _, o := range p.repo.Objects {
		switch {
		case fluxapi.IsLegacy(o.ID) && o.Origin.File != nil:
			p.addRelease(&release{Object: o})
		case fluxapi.IsRelease(o.ID):
			p.migrated = append(p.migrated, o)
		default:
			p.checkUnknownAPI(o)
		}
	}
	p.findUnbuilt()
}

func (p *planner) addRelease(r *release) {
	p.releases = append(p.releases, r)
	p.byObject[r.Object] = r
	for _, c := range r.Clusters {
		p.hasReleases[c] = true
	}
}

// read fills in what the release is.
func (r *release) read(repo *inventory.Repository) {
	r.operator = repo.OperatorOf(r.Object)
	r.spec = legacy.Read(r.Read())
	r.hasValues = r.spec.Values != nil && len(r.spec.Values.Content) > 0
	if !manifest.IsSeq(r.spec.Values) {
		r.spec.Values = nil
	}
	r.stages = []stage{{file: r.Origin.File, node: r.Origin.Node, spec: r.spec, id: r.ID}}
	if r.Built != nil {
		r.replay()
	}
}

// helm3 reports whether the operator ran a release with that spec on Helm 3.
func (r *release) helm3(spec *legacy.Spec) bool {
	return spec.Generation == 3 && (spec.HelmVersion == "v3" || (spec.HelmVersion == "" && r.operator.HelmVersion == "v3"))
}

func (r *release) helmName() string { return r.spec.HelmName(r.Namespace(), r.ID.Name) }

func (r *release) blocked() bool { return rules.Blocks(r.findings) }

// at is a path of keys in an object. A list's index is a number in it.
type at []string

func inSpec(keys ...string) at { return append(at{"spec"}, keys...) }

// add raises a finding where the field at a path was last set, and returns it so that its remedy can be changed.
func (r *release) add(rule *rules.Rule, path at, format string, args ...any) *report.Finding {
	r.findings = append(r.findings, r.finding(rule, path, format, args...))
	return &r.findings[len(r.findings)-1]
}

// addAt is add for a given place.
func (r *release) addAt(file string, line int, rule *rules.Rule, format string, args ...any) *report.Finding {
	r.findings = append(r.findings, r.findingAt(file, line, rule, format, args...))
	return &r.findings[len(r.findings)-1]
}

func (r *release) finding(rule *rules.Rule, path at, format string, args ...any) report.Finding {
	file, line := r.locate(path)
	return r.findingAt(file, line, rule, format, args...)
}

func (r *release) findingAt(file string, line int, rule *rules.Rule, format string, args ...any) report.Finding {
	f := rule.At(file, line, format, args...)
	f.Release = r.Key()
	return f
}

func (r *release) locate(path at) (string, int) {
	file, line := r.Position()
	for deepest, i := 0, 0; i < len(r.stages) && len(path) > 0; i++ {
		s := r.stages[i]
		if depth, found := depthIn(s, path); depth > deepest || (depth == len(path) && depth > 0) {
			deepest, file, line = depth, s.file.Path, s.line(found)
		}
	}
	return file, line
}

// depthIn returns how much of a path a document sets, and on which line.
func depthIn(s stage, path at) (depth, line int) {
	if s.isJSON() {
		for _, op := range s.node.Content {
			keys := pointerKeys(manifest.Str(op, "path"))
			if n := min(len(keys), len(path)); n >= depth && slices.Equal(keys[:n], []string(path[:n])) {
				depth, line = n, op.Line
			}
		}
		return depth, line
	}
	for n := s.node; depth < len(path); depth++ {
		if i, err := strconv.Atoi(path[depth]); err == nil && i < len(manifest.Items(n)) {
			n = manifest.Items(n)[i]
			line = n.Line
		} else if f := manifest.Lookup(n, path[depth]); f.Key != nil {
			n, line = f.Value, f.Key.Line
		} else {
			break
		}
	}
	return depth, line
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// pointerKeys splits a JSON pointer.
func pointerKeys(pointer string) []string {
	keys := strings.Split(pointer, "/")[1:]
	for i, key := range keys {
		keys[i] = pointerEscapes.Replace(key)
	}
	return keys
}

func pointer(keys ...string) string {
	var b strings.Builder
	for _, key := range keys {
		b.WriteString("/" + strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1"))
	}
	return b.String()
}
