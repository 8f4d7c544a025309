package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A list is a flag whose items are separated by commas.
type list[T comparable] struct {
	items *[]T
	parse func(string) (T, error)
}

func (l list[T]) Set(text string) error {
	*l.items = nil
	for field := range strings.SplitSeq(text, ",") {
		item, err := l.parse(field)
		if err != nil {
			return err
		}
		*l.items = appendNew(*l.items, item)
	}
	return nil
}

func (l list[T]) String() string {
	if l.items == nil { // package flag tries the zero value
		return ""
	}
	return commaSeparated(*l.items)
}

func appendNew[T comparable](items []T, item T) []T {
	if slices.Contains(items, item) {
		return items
	}
	return append(items, item)
}

func texts[T any](items []T) (all []string) {
	for _, item := range items {
		all = append(all, fmt.Sprint(item))
	}
	return all
}

func commaSeparated[T any](items []T) string { return strings.Join(texts(items), ", ") }

func oneOf[T ~string](known []T) func(string) (T, error) {
	return func(text string) (T, error) {
		if !slices.Contains(known, T(text)) {
			return "", fmt.Errorf("%q is not one of %s", text, commaSeparated(known))
		}
		return T(text), nil
	}
}

func parseRanks(text string) (int, error) {
	ranks, err := strconv.Atoi(text)
	if err != nil || ranks < 2 {
		return 0, fmt.Errorf("%q is not a count of 2 or more", text)
	}
	return ranks, nil
}

func parseDirectory(text string) (string, error) {
	if _, err := os.ReadDir(text); err != nil {
		return "", err
	}
	return filepath.Abs(text)
}
