package plan

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// Limits on every value in a plan, whichever field holds it.
const (
	// MaxSize limits the bytes in all strings together, and the encoded plan that sbxd accepts.
	MaxSize = 8 << 20
	// maxString limits one string, unless its field has a tag such as `maxlen:"131072"`.
	maxString = 16 << 10
	// maxList limits the entries of one list or map.
	maxList = 1 << 16
)

// sizeError says which value is too large. The names of the enclosing fields are added on the way out of the walk.
type sizeError struct {
	field, unit string
	size, limit int
}

func (e *sizeError) Error() string {
	return fmt.Sprintf("the plan%s has %d %s, and the limit is %d", e.field, e.size, e.unit, e.limit)
}

// checkSize walks the whole plan, so that a new field is bounded without any code of its own.
func (p *Plan) checkSize() error {
	var walk sizeWalk
	if err := walk.value(reflect.ValueOf(p), maxString); err != nil {
		err.field = strings.Replace(err.field, ".", "'s ", 1)
		return err
	}
	if walk.bytes > MaxSize {
		return &sizeError{unit: "bytes", size: walk.bytes, limit: MaxSize}
	}
	return nil
}

type sizeWalk struct{ bytes int }

func (w *sizeWalk) value(v reflect.Value, maxLength int) *sizeError {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		w.bytes += v.Len()
		if v.Len() > maxLength {
			return &sizeError{unit: "bytes in one value", size: v.Len(), limit: maxLength}
		}
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		w.bytes += v.Len() // a file's content may use all of MaxSize
	case kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map:
		return w.list(v, maxLength)
	case kind == reflect.Pointer || kind == reflect.Interface:
		return w.value(v.Elem(), maxLength)
	case kind == reflect.Struct:
		return w.fields(v)
	}
	return nil
}

func (w *sizeWalk) list(v reflect.Value, maxLength int) *sizeError {
	if v.Len() > maxList {
		return &sizeError{unit: "entries", size: v.Len(), limit: maxList}
	}
	for key, item := range v.Seq2() {
		if err := w.value(key, maxLength); err != nil {
			return err
		}
		if err := w.value(item, maxLength); err != nil {
			return err
		}
	}
	return nil
}

func (w *sizeWalk) fields(v reflect.Value) *sizeError {
	for i := range v.NumField() {
		field := v.Type().Field(i)
		maxLength := maxString
		if tag := field.Tag.Get("maxlen"); tag != "" {
			maxLength, _ = strconv.Atoi(tag) // a bad tag permits only the empty string
		}
		if err := w.value(v.Field(i), maxLength); err != nil {
			err.field = "." + strings.ToLower(field.Name) + err.field
			return err
		}
	}
	return nil
}
