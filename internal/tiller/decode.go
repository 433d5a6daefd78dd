// Package tiller decodes the records in which Tiller keeps releases, and maps them to Helm v3's types.
package tiller

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"
	"helm.sh/helm/v3/pkg/release"
	hapi "k8s.io/helm/pkg/proto/hapi/release"
)

// MaxSize is the most that one record may decompress to. Tiller's messages were limited to 20 MiB, so no record that
// it could hand to a client comes near.
const MaxSize = 32 << 20

// Decode reads the "release" key of a Tiller record, and returns the revision as Helm v3 would hold it. The status is
// Tiller's. An error never quotes the record.
func Decode(payload []byte) (*release.Release, error) { return new(Decoder).Decode(payload) }

// Decoder decodes the revisions of one release faster than Decode, because it parses equal values only once. The
// results share those maps, so do not change them.
type Decoder struct {
	// Whole also gives a chart what Helm v3 does not store: its subcharts, and in Raw the text of its values.yaml.
	Whole  bool
	parsed map[string]map[string]any
}

// Decode is like the function of that name.
func (d *Decoder) Decode(payload []byte) (*release.Release, error) {
	data, err := Unpack(payload)
	if err != nil {
		return nil, err
	}
	var old hapi.Release
	if err := proto.Unmarshal(data, protoadapt.MessageV2Of(&old)); err != nil {
		if strings.Contains(err.Error(), "invalid UTF-8") {
			return nil, errors.New("it has text that is not UTF-8, which Helm v3's JSON cannot hold")
		}
		return nil, errors.New("it is not a release in Tiller's protobuf format")
	}
	return d.release(&old)
}

// DecodeV3 reads the "release" key of a Helm v3 record. Helm's own decoder has no size limit, and its driver panics on
// a corrupt record.
func DecodeV3(payload []byte) (*release.Release, error) {
	data, err := Unpack(payload)
	if err != nil {
		return nil, err
	}
	var rel release.Release
	if json.Unmarshal(data, &rel) != nil || rel.Info == nil || rel.Chart == nil || rel.Chart.Metadata == nil {
		return nil, errors.New("it is not a release in Helm v3's JSON format")
	}
	return &rel, nil
}

var readers = sync.Pool{New: func() any { return new(gzip.Reader) }}

// Unpack decodes and decompresses the "release" key of either Helm's record.
func Unpack(payload []byte) ([]byte, error) {
	data, err := base64.StdEncoding.AppendDecode(nil, payload)
	if err != nil {
		return nil, fmt.Errorf("it is not base64: %w", err)
	}
	if len(data) == 0 {
		return nil, errors.New("its key \"release\" is missing or empty")
	}
	// The first betas of Helm v2 did not compress.
	if bytes.HasPrefix(data, []byte{0x1f, 0x8b, 0x08}) {
		reader := readers.Get().(*gzip.Reader)
		defer readers.Put(reader)
		if err = reader.Reset(bytes.NewReader(data)); err == nil {
			data, err = io.ReadAll(io.LimitReader(reader, MaxSize+1))
		}
		if err != nil {
			return nil, fmt.Errorf("it does not decompress: %w", err)
		}
	}
	if len(data) > MaxSize {
		return nil, fmt.Errorf("it decompresses to more than the limit of %d MiB", MaxSize>>20)
	}
	return data, nil
}
