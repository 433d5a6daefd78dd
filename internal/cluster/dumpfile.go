package cluster

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	kubeyaml "sigs.k8s.io/yaml"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/tree"
)

const dumpAdvice = "make the dump with `kubectl get … -o yaml` or `-o json`"

// maxDump has room for some ten thousand of Helm's records, which hold whole charts.
const maxDump tree.Limit = 1 << 30

// DumpName is what a report calls a dump. It leaves out where on this machine the file is.
func DumpName(path string) string {
	if filepath.IsLocal(path) {
		return path
	}
	return filepath.Base(path)
}

// OpenDumps reads files of YAML or JSON, with Lists or single objects. The path "-" is stdin. A file is UTF-8 unless its
// byte order mark says UTF-16.
func OpenDumps(paths []string, stdin io.Reader) (*Dump, error) {
	d := &Dump{byID: map[objectID]*dumped{}}
	for _, path := range paths {
		var data []byte
		var err error
		if path == "-" {
			path = "stdin"
			data, err = maxDump.ReadAll(stdin)
		} else {
			data, err = maxDump.ReadFile(path)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read the dump: %w", err)
		}
		if err := d.addFile(path, data); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func (d *Dump) addFile(file string, data []byte) error {
	// PowerShell's redirection writes UTF-16, and Windows editors put a mark before UTF-8.
	data, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return fmt.Errorf("%s: not UTF-8 or UTF-16 text; %s", file, dumpAdvice)
	}
	data = bytes.ReplaceAll(data, []byte("\n\ufeff"), []byte("\n")) // Joined dumps have a mark at the start of each.
	docs, isJSON := jsonDocuments(data)
	if !isJSON {
		docs, err = yamlDocuments(data)
	}
	if err != nil {
		return fmt.Errorf("%s:%w; %s", file, err, dumpAdvice)
	}
	if len(docs) == 0 {
		return fmt.Errorf("%s: the file is empty, as when kubectl fails; %s", file, dumpAdvice)
	}
	for _, doc := range docs {
		if isJSON && nestsDeeper(doc.value, manifest.MaxDepth) {
			return fmt.Errorf("%s:%d: it nests deeper than the limit of %d levels", file, doc.line, manifest.MaxDepth)
		}
		if err := d.addDocument(file, doc, metav1.TypeMeta{}); err != nil {
			return err
		}
	}
	return nil
}

type document struct {
	value any
	line  int
	// itemLines has the line of each of a List's items.
	itemLines []int
}

// jsonDocuments reads JSON values one after another, which YAML's parser would refuse.
func jsonDocuments(data []byte) ([]document, bool) {
	var docs []document
	dec := json.NewDecoder(bytes.NewReader(data))
	line, counted := 1, 0
	for {
		var raw json.RawMessage
		if err := dec.Decode(&raw); err != nil {
			return docs, errors.Is(err, io.EOF)
		}
		start := int(dec.InputOffset()) - len(raw)
		line, counted = line+bytes.Count(data[counted:start], []byte("\n")), start
		doc := document{line: line}
		if utiljson.Unmarshal(raw, &doc.value) != nil {
			return nil, false
		}
		var list struct{ Items []json.RawMessage }
		if json.Unmarshal(raw, &list) == nil {
			at, itemLine := 0, line
			for _, item := range list.Items {
				next := at + max(bytes.Index(raw[at:], item), 0)
				itemLine, at = itemLine+bytes.Count(raw[at:next], []byte("\n")), next
				doc.itemLines = append(doc.itemLines, itemLine)
			}
		}
		docs = append(docs, doc)
	}
}

func nestsDeeper(value any, levels int) bool {
	deeper := func(child any) bool { return nestsDeeper(child, levels-1) }
	switch value := value.(type) {
	case []any:
		return levels < 0 || slices.ContainsFunc(value, deeper)
	case map[string]any:
		for _, child := range value {
			if deeper(child) {
				return true
			}
		}
	}
	return levels < 0
}

var yamlError = regexp.MustCompile(`^yaml: line (\d+): (.*)`)

func yamlDocuments(data []byte) ([]document, error) {
	var docs []document
	var size manifest.Size
	dec := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var root yaml.Node
		err := dec.Decode(&root)
		if errors.Is(err, io.EOF) {
			return docs, nil
		}
		if err != nil {
			// Only the scanner's messages have a line, and they never quote the text.
			if m := yamlError.FindStringSubmatch(err.Error()); m != nil {
				return nil, fmt.Errorf("%s: not valid YAML or JSON: %s", m[1], m[2])
			}
			return nil, errors.New(" not valid YAML or JSON in UTF-8, or in UTF-16 with a byte order mark")
		}
		top := root.Content[0]
		if top.Tag == "!!null" {
			continue
		}
		if err := size.Count(top); err != nil {
			return nil, fmt.Errorf("%d: %s", err.Line, err.Problem)
		}
		doc := document{line: top.Line}
		seen := map[string]bool{}
		for i := 0; top.Kind == yaml.MappingNode && i+1 < len(top.Content); i += 2 {
			key := top.Content[i]
			if seen[key.Value] {
				return nil, fmt.Errorf("%d: the key %q is there twice, as when dumps are joined without a line of `---`",
					key.Line, key.Value)
			}
			seen[key.Value] = true
			if key.Value == "items" {
				for _, item := range top.Content[i+1].Content {
					doc.itemLines = append(doc.itemLines, item.Line)
				}
			}
		}
		// Scalars must mean what they mean to kubectl, which reads YAML 1.1.
		text, err := yaml.Marshal(top)
		if err == nil {
			text, err = kubeyaml.YAMLToJSON(text)
		}
		if err != nil || utiljson.Unmarshal(text, &doc.value) != nil {
			return nil, fmt.Errorf("%d: this YAML has no equivalent in JSON", top.Line)
		}
		docs = append(docs, doc)
	}
}

// addDocument takes the type of a typed list, whose items have none of their own.
func (d *Dump) addDocument(file string, doc document, inherited metav1.TypeMeta) error {
	fields, _ := doc.value.(map[string]any)
	object := &unstructured.Unstructured{Object: fields}
	if fields != nil && object.GetKind() == "" && inherited.Kind != "" {
		object.SetAPIVersion(inherited.APIVersion)
		object.SetKind(inherited.Kind)
	}
	if version, _, _ := unstructured.NestedString(fields, "serverVersion", "gitVersion"); version != "" {
		d.server.Version = version
		return nil
	}
	items, isList := doc.value.([]any)
	if value, has := fields["items"]; has && (strings.HasSuffix(object.GetKind(), "List") || object.GetKind() == "") {
		items, isList = value.([]any)
		if value == nil {
			return nil
		}
		// kubectl prints the kind last, so a dump that was cut short has none.
		if object.GetKind() == "" {
			return fmt.Errorf("%s:%d: the list has no kind, so the dump is probably cut short; %s", file, doc.line, dumpAdvice)
		}
		inherited = metav1.TypeMeta{APIVersion: object.GetAPIVersion(), Kind: strings.TrimSuffix(object.GetKind(), "List")}
	}
	if !isList {
		if object.GetKind() == "" || object.GetAPIVersion() == "" || object.GetName() == "" {
			return fmt.Errorf("%s:%d: not a Kubernetes object with apiVersion, kind and name; %s", file, doc.line, dumpAdvice)
		}
		return d.addObject(&dumped{object: object, file: file, line: doc.line})
	}
	for i, item := range items {
		inner := document{value: item, line: doc.line}
		if i < len(doc.itemLines) {
			inner.line = doc.itemLines[i]
		}
		if err := d.addDocument(file, inner, inherited); err != nil {
			return err
		}
	}
	return nil
}

func (d *Dump) addObject(e *dumped) error {
	o := e.object
	e.objectID = objectID{o.GroupVersionKind().GroupKind(), o.GetNamespace(), o.GetName()}
	if first := d.byID[e.objectID]; first != nil {
		same := func(key string) bool { return reflect.DeepEqual(first.object.Object[key], o.Object[key]) }
		if same("data") && same("spec") {
			return nil
		}
		return fmt.Errorf("%s:%d: %s %s/%s differs from the one at %s:%d; use dumps of one cluster, made at one time",
			e.file, e.line, o.GetKind(), e.namespace, e.name, first.file, first.line)
	}
	d.byID[e.objectID], d.entries = e, append(d.entries, e)
	switch e.kind.String() {
	case "ConfigMap", "Secret":
		e.readRecord()
	case "Node":
		if d.server.Version == "" {
			d.server.Version, _, _ = unstructured.NestedString(o.Object, "status", "nodeInfo", "kubeletVersion")
		}
	case "CustomResourceDefinition.apiextensions.k8s.io":
		d.server.APIs = append(d.server.APIs, servedVersions(o)...)
	default:
		owner, _, _ := unstructured.NestedString(o.Object, "metadata", "labels", "OWNER")
		if _, found, _ := unstructured.NestedString(o.Object, "data", "release"); found && owner == "TILLER" {
			return fmt.Errorf("%s:%d: Tiller's record %s is a %q of %q; it must be a ConfigMap or Secret of v1",
				e.file, e.line, e.name, o.GetKind(), o.GetAPIVersion())
		}
	}
	return nil
}

func (e *dumped) readRecord() {
	meta := metav1.ObjectMeta{Namespace: e.namespace, Name: e.name,
		ResourceVersion: e.object.GetResourceVersion(), Labels: map[string]string{}}
	// An edited dump may have lost the quotes around VERSION, which must not hide the record.
	raw, _, _ := unstructured.NestedFieldNoCopy(e.object.Object, "metadata", "labels")
	given, _ := raw.(map[string]any)
	for key, value := range given {
		meta.Labels[key] = fmt.Sprint(value)
	}
	payload, _, _ := unstructured.NestedString(e.object.Object, "data", "release")
	if e.kind == ConfigMaps.kind() {
		e.record = ConfigMapRecord(&corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"release": payload}})
	} else {
		// What is not base64 stays as it is, and is reported with its release.
		data, err := base64.StdEncoding.DecodeString(payload)
		if err != nil {
			data = []byte(payload)
		}
		if plain, found, _ := unstructured.NestedString(e.object.Object, "stringData", "release"); found {
			data = []byte(plain)
		}
		e.record = SecretRecord(&corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{"release": data}})
	}
	e.record.File, e.record.Line = DumpName(e.file), e.line
}

func servedVersions(crd *unstructured.Unstructured) []string {
	group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	var served []string
	for _, v := range versions {
		if fields, _ := v.(map[string]any); fields["served"] == true {
			served = append(served, fmt.Sprint(group, "/", fields["name"]))
		}
	}
	if only, _, _ := unstructured.NestedString(crd.Object, "spec", "version"); only != "" && len(versions) == 0 {
		served = append(served, group+"/"+only)
	}
	return served
}
