// Scores a record with a text label: go run score.go MODEL.fatm
package main

/*
#cgo pkg-config: fatmodel-rows
#include <fatmodel_rows.h>
#include <stdlib.h>

// Go cannot name the members of a union.
static fm_value number(double x) { return (fm_value){.kind = FM_VALUE_NUMBER, .number = x}; }
static fm_value integer(int64_t x) { return (fm_value){.kind = FM_VALUE_INTEGER, .integer = x}; }
static fm_value text(fm_string x) { return (fm_value){.kind = FM_VALUE_TEXT, .text = x}; }
*/
import "C"

import (
	"errors"
	"fmt"
	"log"
	"os"
	"unsafe"
)

// A Model may be shared by goroutines.
type Model struct {
	model   *C.fm_model
	encoder *C.fm_encoder
}

func Open(path string) (*Model, error) {
	name, cause, m := C.CString(path), C.fm_error{size: C.sizeof_fm_error}, &Model{}
	defer C.free(unsafe.Pointer(name))
	if C.fm_open(name, nil, &m.model, &cause) != C.FM_OK ||
		C.fm_encoder_new(m.model, &m.encoder, &cause) != C.FM_OK {
		C.fm_close(m.model)
		return nil, errors.New(C.GoString(&cause.message[0]))
	}
	return m, nil
}

func (m *Model) Close() {
	C.fm_encoder_free(m.encoder)
	C.fm_close(m.model)
}

// C may not be given a struct that points into Go's memory, so the text is copied.
func copyText(text string) C.fm_string {
	return C.fm_string{start: C.CString(text), length: C.size_t(len(text))}
}

func (m *Model) encode(record map[string]any) ([]C.double, error) {
	fields := make([]C.fm_field, 0, len(record)+1)
	for name, value := range record {
		field := C.fm_field{name: copyText(name)}
		defer C.free(unsafe.Pointer(field.name.start))
		switch value := value.(type) {
		case nil: // missing
		case float64:
			field.value = C.number(C.double(value))
		case int:
			field.value = C.integer(C.int64_t(value))
		case string:
			label := copyText(value)
			defer C.free(unsafe.Pointer(label.start))
			field.value = C.text(label)
		default:
			return nil, fmt.Errorf("%s is a %T, not a float64, int, string or nil", name, value)
		}
		fields = append(fields, field)
	}
	row, cause := make([]C.double, C.fm_n_features(m.model)), C.fm_error{size: C.sizeof_fm_error}
	if C.fm_encode_record(m.encoder, &fields[:1][0], C.size_t(len(fields)), &row[0], nil, &cause) != C.FM_OK {
		return nil, errors.New(C.GoString(&cause.message[0]))
	}
	return row, nil
}

func (m *Model) Predict(record map[string]any) ([]float64, error) {
	row, err := m.encode(record)
	if err != nil {
		return nil, err
	}
	size := C.fm_scratch_size(m.model)
	scratch := C.aligned_alloc(64, size) // a busy service keeps one for each worker
	defer C.free(scratch)
	out := make([]float64, C.fm_n_outputs(m.model, 0))
	if status := C.fm_predict_f64(m.model, &row[0], 1, (*C.double)(&out[0]), 0, scratch, size); status != C.FM_OK {
		return nil, errors.New(C.GoString(C.fm_status_text(status)))
	}
	return out, nil
}

func main() {
	model, err := Open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	scores, err := model.Predict(map[string]any{
		"carrier": "drone", "distance_km": 24.4, "weight_kg": 15.38, "hour": 0, "stops": 4, "rain_mm": nil,
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(scores[0])
}
