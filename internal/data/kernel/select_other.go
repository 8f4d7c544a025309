//go:build !(amd64 || arm64) || noasm || race

package kernel

func fastestTable() (*table, string) { return portableTable(), "portable" }
