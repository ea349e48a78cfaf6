package config

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// A decoder fills a [Config] from nodes by its tags, and goes on after a problem.
type decoder struct {
	*Problems
	getenv func(string) string
	reads  map[string]bool // By the value of a "for" tag.
}

func (d *decoder) decode(n *node, at Path, v reflect.Value, tag reflect.StructTag) {
	switch {
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes(d.appendJSON(nil, n, at))
	case n.kind == null && (v.Kind() == reflect.Map || v.Kind() == reflect.Struct):
		d.decode(&node{kind: mapping, line: n.line}, at, v, tag)
	case n.kind == null:
		// Left blank, auth or roles would otherwise mean open to all.
		d.add(n.line, at, "has no value; give it one, or remove it")
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.decode(n, at, v.Elem(), tag)
	case v.Kind() == reflect.Struct:
		d.decodeStruct(n, at, v)
	case v.Kind() == reflect.Map:
		d.decodeMap(n, at, v)
	case v.Kind() == reflect.Slice:
		d.decodeList(n, at, v)
	default:
		d.decodeScalar(n, at, v, tag)
	}
}

func (d *decoder) is(n *node, at Path, want kind) bool {
	if n.kind != want {
		d.add(n.line, at, "expected %s, found %s", want, n.kind)
	}
	return n.kind == want
}

func (d *decoder) decodeList(n *node, at Path, v reflect.Value) {
	if !d.is(n, at, list) {
		return
	}
	v.Set(reflect.MakeSlice(v.Type(), len(n.children), len(n.children)))
	for i, item := range n.children {
		d.decode(item, at.To(item.key), v.Index(i), "")
	}
}

func (d *decoder) decodeMap(n *node, at Path, v reflect.Value) {
	if !d.is(n, at, mapping) {
		return
	}
	v.Set(reflect.MakeMap(v.Type()))
	for _, entry := range n.children {
		value := reflect.New(v.Type().Elem()).Elem()
		d.decode(entry, at.To(entry.key), value, "")
		v.SetMapIndex(reflect.ValueOf(entry.key), value)
	}
}

func (d *decoder) decodeStruct(n *node, at Path, v reflect.Value) {
	if first := v.Type().Field(0); first.Tag.Get("yaml") == ",scalar" && (n.kind == text || n.kind == boolean && first.Type.Kind() != reflect.String) {
		d.decode(n, at, v.Field(0), first.Tag)
		return
	}
	if !d.is(n, at, mapping) {
		return
	}
	var keys []string
	for field, value := range v.Fields() {
		key, option, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if key == "" {
			continue
		}
		keys = append(keys, key)
		if !d.reads[field.Tag.Get("for")] {
			continue
		}
		entry := n.byKey[key]
		if entry != nil {
			d.decode(entry, at.To(key), value, field.Tag)
		}
		if option == "required" && isEmpty(value) {
			d.Add(at.To(key), "is required, and cannot be empty")
		}
	}
	for _, entry := range n.children {
		if !slices.Contains(keys, entry.key) {
			d.unknownKey(entry, at, keys)
		}
	}
}

func isEmpty(v reflect.Value) bool {
	if v.Kind() == reflect.Struct {
		return v.IsZero()
	}
	return v.Len() == 0
}

var wordLike = regexp.MustCompile(`^[\pL_ -]{1,24}\d?$`)

func (d *decoder) unknownKey(n *node, at Path, known []string) {
	key, _, glued := strings.Cut(n.key, ":")
	switch {
	case len(at) == 0 && strings.HasPrefix(key, "x-"): // A place for anchors.
	case glued && slices.Contains(known, key):
		d.add(n.line, at.To(key), "put a space after the colon")
	case wordLike.MatchString(n.key):
		d.add(n.line, at.To(n.key), "unknown key%s", suggest(n.key, known))
	default: // It may be a secret in the wrong place.
		d.add(n.line, at, "unknown key%s", suggest(n.key, known))
	}
}
