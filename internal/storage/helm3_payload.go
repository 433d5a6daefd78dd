package storage

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	"helm.sh/helm/v3/pkg/release"

	"fluxmigrate/internal/hazard"
	"fluxmigrate/internal/tiller"
)

// jsonFields is a JSON object. Editing one keeps the fields that only another version of Helm knows.
type jsonFields map[string]json.RawMessage

// MapHelm3 returns the payload of a Helm v3 record with the APIs that Kubernetes 1.minor serves, and what that changes.
// If nothing does, the payload is the given one.
func MapHelm3(payload []byte, minor int) ([]byte, []hazard.Mapped, error) {
	rel, err := tiller.DecodeV3(payload)
	if err != nil {
		return nil, nil, err
	}
	hooks := slices.Clone(rel.Hooks)
	mapped := mapRelease(rel, minor)
	if len(mapped) == 0 {
		return payload, nil, nil
	}
	fields, err := fieldsOf(payload)
	if err != nil {
		return nil, nil, err
	}
	fields["manifest"] = mustJSON(rel.Manifest)
	var stored, kept []jsonFields
	if len(hooks) > 0 && json.Unmarshal(fields["hooks"], &stored) == nil && len(stored) == len(hooks) {
		for i, hook := range hooks {
			if slices.Contains(rel.Hooks, hook) {
				stored[i]["manifest"] = mustJSON(hook.Manifest)
				kept = append(kept, stored[i])
			}
		}
		fields["hooks"] = mustJSON(kept)
	}
	payload, err = fields.payload()
	return payload, mapped, err
}

// UnmapHelm3 undoes MapHelm3. It returns nil unless a record is the original's revision with other APIs. A status that
// Helm has changed since stays.
func UnmapHelm3(payload, original []byte) []byte {
	now, errNow := tiller.DecodeV3(payload)
	then, errThen := tiller.DecodeV3(original)
	if errNow != nil || errThen != nil || !sameRevision(now, then) || sameTexts(now, then) {
		return nil
	}
	fields, errNow := fieldsOf(payload)
	originals, errThen := fieldsOf(original)
	if errNow != nil || errThen != nil {
		return nil
	}
	if reflect.DeepEqual(now.Info, then.Info) {
		return original
	}
	originals["info"] = fields["info"]
	restored, _ := originals.payload() // A buffer takes every write.
	return restored
}

func sameTexts(a, b *release.Release) bool {
	texts := func(rel *release.Release) []string {
		all := []string{rel.Manifest}
		for _, hook := range rel.Hooks {
			if hook != nil {
				all = append(all, hook.Manifest)
			}
		}
		slices.Sort(all)
		return all
	}
	return slices.Equal(texts(a), texts(b))
}

func fieldsOf(payload []byte) (fields jsonFields, err error) {
	text, err := tiller.Unpack(payload)
	if err == nil && json.Unmarshal(text, &fields) != nil {
		err = errors.New("it is not a release in Helm v3's JSON format")
	}
	return fields, err
}

// mustJSON takes only what came from JSON.
func mustJSON[T string | jsonFields | []jsonFields](value T) json.RawMessage {
	text, _ := json.Marshal(value)
	return text
}

// payload encodes the release as Helm does.
func (f jsonFields) payload() ([]byte, error) {
	var packed bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // The level is valid.
	_, err := zipped.Write(mustJSON(f))
	err = errors.Join(err, zipped.Close())
	return base64.StdEncoding.AppendEncode(nil, packed.Bytes()), err
}
