package releases

import (
	"slices"
	"strconv"

	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/verify"
	"fluxmigrate/report"
)

// release is one legacy release as it is deployed. A base that three overlays use gives three.
// Its checks may run in parallel with those of other releases, so they change nothing but the release itself.
type release struct {
	*inventory.Object
	// spec is as built. It keeps no values, which stay in their files.
	spec      *legacy.Spec
	hasValues bool
	operator  inventory.Operator
	// documents make it: first its definition, then each patch.
	documents []document
	// unbuilt is true if its overlay fails, so that only its definition is known.
	unbuilt bool
	group   *releaseGroup

	// destination is nil unless an entry of movedCharts selects the release.
	destination *inventory.Destination
	// source is zero if the chart's location is not valid.
	source sourceKey
	// dependencySources are the private repositories from which Flux v2 fetches the dependencies of its chart.
	dependencySources []sourceKey
	// archiveHost is where its repository's index puts its chart, if that has been read and is another host.
	archiveHost string
	// inline is true if it gets spec.chart, and false for a HelmChart called chartName.
	inline    bool
	chartName string
	// keepFiles are the lines that its GitRepository needs in spec.ignore.
	keepFiles []string
	// versionPatches is nil unless a post-renderer keeps the chart's version out of some fields.
	versionPatches *manifest.Node
	// followsVersions is true if that does not help, so that it gives up reconcileStrategy: Revision.
	followsVersions bool
	// postRenderers is nil unless --keep-heritage needs one.
	postRenderers *manifest.Node
	// lacksNamespace is true if Tiller created its target namespace, which no manifest defines.
	lacksNamespace bool
	// copies are the ConfigMaps that --localize-values gives it.
	copies []*valuesCopy

	findings []report.Finding
	// declared are the differences that its findings explain.
	declared []verify.Aspect

	pass releasePass
}

// releasePass is what the current pass of the conversion has decided for a release. The next pass starts it anew.
type releasePass struct {
	// source is the built name of its chart's source.
	source manifest.ID
	// want holds the settings that it needs after each of its documents, and have those that the documents rewritten
	// so far give it. Both are nil for a release that shares its document with no other.
	want []settings
	have settings
	// notes and declared add to the release's own findings and declared differences.
	notes    []report.Finding
	declared []verify.Aspect
}

// document is a release's definition or one of its patches, with what the release is once that has been applied.
type document struct {
	file *manifest.File
	node *manifest.Node
	// step is zero for the definition and for an entry of fluxd's patch file.
	step overlay.Step
	// spec is the release once this document has been applied, and id its name as the next one finds it.
	spec *legacy.Spec
	id   manifest.ID
}

func (doc document) isJSON() bool { return manifest.IsSeq(doc.node) }

// line turns a line of the document into one of its file.
func (doc document) line(line int) int {
	if doc.step.Patch != nil {
		return doc.step.Patch.Body.Line(line)
	}
	return line
}

// read fills in what the release is.
func (r *release) read(repo *inventory.Repository) {
	r.operator = repo.OperatorOf(r.Object)
	r.spec = legacy.Read(r.Read())
	r.hasValues = r.spec.Values != nil && len(r.spec.Values.Content) > 0
	if !manifest.IsSeq(r.spec.Values) {
		r.spec.Values = nil
	}
	r.documents = []document{{file: r.Origin.File, node: r.Origin.Node, spec: r.spec, id: r.ID}}
	if r.Built != nil {
		applyPatches(r)
	}
	followMoves(repo, r)
}

// helm3 reports whether the operator ran a release with that spec on Helm 3.
func (r *release) helm3(spec *legacy.Spec) bool {
	return spec.Generation == 3 && (spec.HelmVersion == "v3" || (spec.HelmVersion == "" && r.operator.HelmVersion == "v3"))
}

func (r *release) helmName() string { return r.spec.HelmName(r.Namespace(), r.ID.Name) }

func (r *release) blocked() bool { return rules.Blocks(r.findings) }

// rootLayer is the kustomization of the overlay that builds the release.
func (r *release) rootLayer() *overlay.Layer {
	layers := layersOf(r.Object)
	return layers[len(layers)-1]
}

// layersOf returns the kustomizations that an object passes through, innermost first. A plain manifest has none.
func layersOf(o *inventory.Object) (layers []*overlay.Layer) {
	if o.Built != nil {
		for l := o.Built.Layer; l != nil; l = l.Parent {
			layers = append(layers, l)
		}
	}
	return layers
}

// fillsFile reports whether the release is a JSON file, in which no second object fits.
func (r *release) fillsFile(repo *inventory.Repository) bool {
	return r.Origin.List == nil && r.Origin.File.IsJSON() && !repo.Stream
}

// fieldPath is a path of keys in an object. A list's index is a number in it.
type fieldPath []string

func inSpec(keys ...string) fieldPath { return append(fieldPath{"spec"}, keys...) }

func inMetadata(keys ...string) fieldPath { return append(fieldPath{"metadata"}, keys...) }

// add raises a finding where the field at a path was last set, and returns it so that its remedy can be changed.
func (r *release) add(rule *rules.Rule, path fieldPath, format string, args ...any) *report.Finding {
	file, line := r.locate(path)
	return r.addAt(file, line, rule, format, args...)
}

// addAt is add for a given place.
func (r *release) addAt(file string, line int, rule *rules.Rule, format string, args ...any) *report.Finding {
	return r.raise(&r.findings, rule.At(file, line, format, args...))
}

// note is add for a finding that holds only if the current pass becomes the plan.
func (r *release) note(rule *rules.Rule, path fieldPath, format string, args ...any) *report.Finding {
	file, line := r.locate(path)
	return r.noteAt(file, line, rule, format, args...)
}

func (r *release) noteAt(file string, line int, rule *rules.Rule, format string, args ...any) *report.Finding {
	return r.raise(&r.pass.notes, rule.At(file, line, format, args...))
}

func (r *release) raise(list *[]report.Finding, f report.Finding) *report.Finding {
	f.Release = r.Key()
	*list = append(*list, f)
	return &(*list)[len(*list)-1]
}

// locate returns the last place that sets a whole path, or else the first that sets the most of it.
func (r *release) locate(path fieldPath) (string, int) {
	file, line := r.Position()
	deepest := 0
	for _, doc := range r.documents {
		if depth, found := doc.depthOf(path); depth > deepest || (depth == len(path) && depth > 0) {
			deepest, file, line = depth, doc.file.Path, doc.line(found)
		}
	}
	return file, line
}

// depthOf returns how much of a path a document sets, and on which line.
func (doc document) depthOf(path fieldPath) (depth, line int) {
	if doc.isJSON() {
		for _, op := range doc.node.Content {
			keys := pointerKeys(manifest.Str(op, "path"))
			if n := min(len(keys), len(path)); n >= depth && slices.Equal(keys[:n], []string(path[:n])) {
				depth, line = n, op.Line
			}
		}
		return depth, line
	}
	for n := doc.node; depth < len(path); depth++ {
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
