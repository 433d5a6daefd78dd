package engine

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"reflect"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"fluxmigrate/internal/subset"
)

// request is what the parent sends for one job.
type request struct {
	// Job comes without its chart, which Digest names.
	Job    Job
	Digest digest
	// Chart is nil if the worker holds it. With Forget, the worker first drops those that it holds.
	Chart     []byte
	Forget    bool
	TimeLimit time.Duration
}

// answer is what a worker returns for a job that kept within the limits.
type answer struct {
	Result
	// Failure is "" if the templates ran.
	Failure string
	// Time is the processor time that the job took.
	Time time.Duration
}

// Messages are in CBOR, because templates can tell what JSON and gob lose: an integer from a float, an empty list from
// a null, and bytes that are no UTF-8. Sorted keys give equal charts equal digests. The options are valid, so nothing fails.
var (
	encoding = sync.OnceValue(func() cbor.EncMode {
		mode, _ := cbor.EncOptions{Sort: cbor.SortBytewiseLexical, Time: cbor.TimeRFC3339Nano}.EncMode()
		return mode
	})
	decoding = sync.OnceValue(func() cbor.DecMode {
		mode, _ := cbor.DecOptions{
			DefaultMapType: reflect.TypeFor[map[string]any](), IntDec: cbor.IntDecConvertSignedOrFail, UTF8: cbor.UTF8DecodeInvalid,
			MaxNestedLevels: math.MaxUint16, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32,
		}.DecMode()
		return mode
	})
)

// send writes a message after its length.
func send[M request | answer](w io.Writer, message M) error {
	data, err := encoding().Marshal(message)
	if err != nil {
		return err
	}
	if err := binary.Write(w, binary.BigEndian, uint64(len(data))); err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}

func receive[M request | answer](r io.Reader, message *M) error {
	var size uint64
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return err
	}
	if size > memoryLimit {
		return errMemory
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return err
	}
	return decoding().Unmarshal(data, message)
}

type digest [sha256.Size]byte

// packedChart is a chart with its subcharts, as it crosses the pipe.
type packedChart struct {
	data   []byte
	digest digest
}

// wireChart adds what the tags of chart.Chart leave out.
type wireChart struct {
	Chart *chart.Chart
	// Raw has only values.yaml. Rendering needs no other file of it.
	Raw []*chart.File
	// Dependencies are those of the metadata. Helm tells an empty list from none.
	Dependencies []*chart.Dependency
	Subcharts    []wireChart
}

func pack(c *chart.Chart) (packedChart, error) {
	if c == nil || c.Metadata == nil {
		return packedChart{}, errors.New("it has no metadata")
	}
	data, err := encoding().Marshal(toWire(c))
	return packedChart{data, sha256.Sum256(data)}, err
}

func toWire(c *chart.Chart) wireChart {
	w := wireChart{Chart: c, Dependencies: c.Metadata.Dependencies}
	w.Raw = subset.Where(c.Raw, func(f *chart.File) bool { return f.Name == chartutil.ValuesfileName })
	for _, sub := range c.Dependencies() {
		w.Subcharts = append(w.Subcharts, toWire(sub))
	}
	return w
}

func unpack(data []byte) (*chart.Chart, error) {
	var w wireChart
	if err := decoding().Unmarshal(data, &w); err != nil {
		return nil, err
	}
	return w.chart(), nil
}

func (w wireChart) chart() *chart.Chart {
	c := w.Chart
	c.Raw, c.Metadata.Dependencies = w.Raw, w.Dependencies
	for _, sub := range w.Subcharts {
		c.AddDependency(sub.chart())
	}
	return c
}
