// RUN: rm -rf %t && %python %S/Inputs/write_npy.py %t && cd %t
// RUN: nvprims-compile %s -o double.so
// DEFINE: %{run} = nvprims-run double.so --input

// RUN: %{run} plain.npy | FileCheck %s
// RUN: %{run} "with space é.npy" | FileCheck %s
// RUN: %{run} fortran.npy | FileCheck %s
// RUN: %{run} big-endian.npy | FileCheck %s
// RUN: %{run} version-2.npy | FileCheck %s
// RUN: %{run} version-3.npy | FileCheck %s
// RUN: %{run} python-2.npy | FileCheck %s
// CHECK: @main result 0: tensor<2x3xf32>
// CHECK-NEXT: [2, 4, 6],
// CHECK-NEXT: [8, 10, 12]]

// What is saved reads back, and a failed run leaves it as it was.
// RUN: %{run} 0.5,1,1.5,2,2.5,3 --output saved.npy
// RUN: not %{run} cut-data.npy --output saved.npy
// RUN: not %{run} plain.npy --expect plain.npy --output saved.npy 2> log
// RUN: %{run} saved.npy | FileCheck %s

// RUN: not %{run} missing.npy 2>> log
// RUN: not %{run} version-9.npy 2>> log
// RUN: not %{run} empty.npy 2>> log
// RUN: not %{run} cut-header.npy 2>> log
// RUN: not %{run} cut-data.npy 2>> log
// RUN: not %{run} objects.npy 2>> log
// RUN: not %{run} records.npy 2>> log
// RUN: not %{run} strings.npy 2>> log
// RUN: not %{run} pickle.npy 2>> log
// RUN: not %{run} zip.npy 2>> log
// RUN: not %{run} text.npy 2>> log
// RUN: not %{run} huge.npy 2>> log
// RUN: not %{run} negative.npy 2>> log
// RUN: not %{run} f64.npy 2>> log
// RUN: not %{run} 3x2.npy 2>> log
// RUN: not %{run} plain.npy --output missing/out.npy 2>> log
// RUN: FileCheck %s --check-prefix=ERROR < log
// ERROR: result 0 of @main does not match plain.npy: 6 of 6 elements differ; element 5 is 12, but should be 6
// ERROR-NEXT: argument 0 of @main: cannot read 'missing.npy': No such file
// ERROR-NEXT: its format version, 9, is not known
// ERROR-NEXT: it is empty
// ERROR-NEXT: it is cut short in its header
// ERROR-NEXT: it is cut short: tensor<2x3xf32> takes 24 bytes, but 23 follow
// ERROR-NEXT: it holds pickled Python objects
// ERROR-NEXT: it holds records
// ERROR-NEXT: its element type '<U1' is not supported
// ERROR-NEXT: it is a pickle
// ERROR-NEXT: it is a zip archive
// ERROR-NEXT: it is not a .npy file
// ERROR-NEXT: it is cut short
// ERROR-NEXT: its header is malformed
// ERROR-NEXT: argument 0 of @main is tensor<2x3xf64>, but must be tensor<2x3xf32>
// ERROR-NEXT: argument 0 of @main is tensor<3x2xf32>, but must be tensor<2x3xf32>
// ERROR-NEXT: cannot write a result: 'missing/out.npy': No such file

func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %y = nvprims.add %x, %x : tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}
