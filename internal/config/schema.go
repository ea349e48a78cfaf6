package config

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"time"
)

type object = map[string]any

// Schema returns the file's JSON Schema, for editors. It is made from the tags
// that [Parse] goes by. Rules that span several keys, and whether a name refers
// to anything, are beyond it.
func Schema() []byte {
	defs := definitions{
		"variable": object{"type": "string", "pattern": `\$\{[A-Za-z_]`},
		"duration": object{
			"type": "string", "pattern": `^\+?((\d+\.?\d*|\.\d+)(ns|us|µs|μs|ms|s|m|h))+$|\$\{[A-Za-z_]`,
			"patternErrorMessage": "Write a duration such as 500ms, 30s, 5m or 72h.",
		},
		"boolean": object{"anyOf": []object{
			{"type": "boolean"}, {"type": "string", "pattern": `^([Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee]|[Yy][Ee][Ss]|[Nn][Oo]|[Oo][Nn]|[Oo][Ff][Ff])$`}, ref("variable"),
		}},
	}
	root := defs.mapping(reflect.TypeFor[Config]())
	root["$schema"], root["title"] = "https://json-schema.org/draft/2020-12/schema", "Runnel config"
	root["patternProperties"], root["$defs"] = object{"^x-": true}, defs
	data, _ := json.MarshalIndent(root, "", "  ") // It holds only JSON's own types.
	return append(data, '\n')
}

// definitions are the schemas that others refer to: one for each struct, by its name.
type definitions map[string]object

func ref(name string) object { return object{"$ref": "#/$defs/" + name} }

// of mirrors [decoder.decode].
func (d definitions) of(t reflect.Type, tag reflect.StructTag) object {
	switch {
	case t == reflect.TypeFor[json.RawMessage]():
		return object{}
	case t == reflect.TypeFor[time.Duration]():
		return ref("duration")
	case t.Kind() == reflect.Pointer:
		return d.of(t.Elem(), tag)
	case t.Kind() == reflect.Struct:
		d[t.Name()] = d.mapping(t)
		return ref(t.Name())
	case t.Kind() == reflect.Map:
		return object{"type": []string{"object", "null"}, "additionalProperties": d.of(t.Elem(), "")}
	case t.Kind() == reflect.Slice:
		return object{"type": "array", "items": d.of(t.Elem(), "")}
	case t.Kind() == reflect.Bool:
		return ref("boolean")
	case t.Kind() == reflect.Int:
		number := object{"type": "integer", "minimum": 1}
		if limit, err := strconv.Atoi(tag.Get("max")); err == nil {
			number["maximum"] = limit
		}
		return object{"anyOf": []object{number, {"type": "string", "pattern": `^\d+$|\$\{[A-Za-z_]`}}}
	case tag.Get("enum") != "":
		return object{"anyOf": []object{{"enum": strings.Split(tag.Get("enum"), ",")}, ref("variable")}}
	}
	return object{"type": []string{"string", "number", "boolean"}} // Any scalar is read as text.
}

func (d definitions) mapping(t reflect.Type) object {
	properties, required := object{}, []string{}
	for field := range t.Fields() {
		key, option, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if key == "" {
			continue
		}
		property := d.of(field.Type, field.Tag)
		if doc := field.Tag.Get("doc"); doc != "" {
			property["description"] = doc
		}
		if properties[key] = property; option == "required" {
			required = append(required, key)
		}
	}
	schema := object{"type": []string{"object", "null"}, "properties": properties, "additionalProperties": false}
	if len(required) > 0 {
		schema["type"], schema["required"] = "object", required
	}
	if first := t.Field(0); first.Tag.Get("yaml") == ",scalar" {
		return object{"anyOf": []object{d.of(first.Type, first.Tag), schema}}
	}
	return schema
}
