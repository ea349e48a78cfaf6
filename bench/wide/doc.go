// Package wide times Runnel's interfaces at two sizes, and soaks it in a mixed
// load. Its tests need Linux and the build tag "wide": see ../README.md.
package wide
