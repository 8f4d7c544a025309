// Package share lets a rank read a message straight from the sender's buffer, when both are on one Linux host.
//
// The sender's Lender describes a loan in a Note, which travels over an authenticated link, and the receiver's Borrower
// opens it as a View. Allocated memory is mapped by the receiver; registered memory is copied out by the kernel.
// Where either fails, and anywhere but Linux on amd64 or arm64, the caller sends the bytes instead.
//
// The sender may end a loan at any time and reuse the buffer. So the receiver reads first and asks View.Valid afterwards,
// like the reader of a sequence lock.
package share
