// The BLAS: one product, of column-major BF16 matrices, with sums in FP32.
#include <rocblas/rocblas.h>

#include <set>

#include "stand_in.h"

#undef rocblas_gemm_ex
using namespace stand_in;

constexpr double OPERATIONS_RATE = 1300e12;  // a healthy GPU's operations a second

struct _rocblas_handle { Gpu* gpu; };
static std::set<rocblas_handle> handles;

const char* rocblas_status_to_string(rocblas_status status) {
#define NAMED(each) if (status == rocblas_status_##each) return "rocblas_status_" #each;
  NAMED(success) NAMED(invalid_handle) NAMED(not_implemented) NAMED(invalid_pointer) NAMED(invalid_size)
  NAMED(memory_error) NAMED(internal_error) NAMED(invalid_value)
  return "<undefined rocblas_status value>";
}

rocblas_status rocblas_create_handle(rocblas_handle* handle) {
  if (!current()) return rocblas_status_internal_error;
  if (int status = Call(__func__, current()).status) return rocblas_status(status);
  if (variable("ROCBLAS_USE_HIPBLASLT") == "1" && Call("hipblasLtCreate", current()).status)
    return rocblas_status_internal_error;
  handles.insert(*handle = new _rocblas_handle{current()});
  return rocblas_status_success;
}

static size_t bytes_of(int rows, int columns, int leading) { return 2 * (size_t(columns - 1) * leading + rows); }

// An operand of the product as floats, column-major and without padding.
static std::vector<float> load(const void* matrix, bool transposed, int rows, int columns, int leading) {
  if (room(matrix) < (transposed ? bytes_of(columns, rows, leading) : bytes_of(rows, columns, leading)))
    die("Memory access fault by GPU " + current()->address + " in rocblas_gemm_ex");
  std::vector<float> values(size_t(rows) * columns);
  for (int j = 0; j < columns; j++)
    for (int i = 0; i < rows; i++)
      values[j * rows + i] = from_bf16(((const uint16_t*)matrix)[transposed ? i * leading + j : j * leading + i]);
  return values;
}

static uint16_t to_bf16(float value) {
  uint32_t bits;
  memcpy(&bits, &value, 4);
  return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

[[gnu::optimize("O3")]]
rocblas_status rocblas_gemm_ex(rocblas_handle handle, rocblas_operation a_operation, rocblas_operation b_operation,
                               rocblas_int m, rocblas_int n, rocblas_int k, const void* alpha, const void* a,
                               rocblas_datatype a_type, rocblas_int lda, const void* b, rocblas_datatype b_type,
                               rocblas_int ldb, const void* beta, const void* c, rocblas_datatype c_type,
                               rocblas_int ldc, void* d, rocblas_datatype d_type, rocblas_int ldd,
                               rocblas_datatype sums_type, rocblas_gemm_algo algorithm, int32_t solution,
                               uint32_t flags) {
  if (!handles.count(handle) || handle->gpu != current()) return rocblas_status_invalid_handle;
  Call call(__func__, handle->gpu);
  if (call.status) return rocblas_status(call.status);
  for (rocblas_operation each : {a_operation, b_operation})
    if (each != rocblas_operation_none && each != rocblas_operation_transpose) return rocblas_status_invalid_value;
  bool a_turned = a_operation != rocblas_operation_none, b_turned = b_operation != rocblas_operation_none;
  if (m < 1 || n < 1 || k < 1 || lda < (a_turned ? k : m) || ldb < (b_turned ? n : k) || ldc < m || ldd < m ||
      (c == d && ldc != ldd))
    return rocblas_status_invalid_size;
  if (!alpha || !beta || !a || !b || !c || !d) return rocblas_status_invalid_pointer;
  for (rocblas_datatype each : {a_type, b_type, c_type, d_type})
    if (each != rocblas_datatype_bf16_r) return rocblas_status_not_implemented;
  if (sums_type != rocblas_datatype_f32_r) return rocblas_status_not_implemented;
  if (algorithm != rocblas_gemm_algo_standard || solution || flags) return rocblas_status_invalid_value;

  float scale = *(const float*)alpha, keep = *(const float*)beta;
  auto left = load(a, a_turned, m, k, lda), right = load(b, b_turned, k, n, ldb), old = load(c, false, m, n, ldc);
  if (room(d) < bytes_of(m, n, ldd)) die("Memory access fault by GPU " + call.gpu->address + " in rocblas_gemm_ex");
  for (int j = 0; j < n; j++) {
    std::vector<float> sums(m);
    for (int step = 0; step < k; step++)
      for (int i = 0; i < m; i++) sums[i] += left[step * m + i] * right[j * k + step];
    for (int i = 0; i < m; i++)
      ((uint16_t*)d)[j * ldd + i] = to_bf16(scale * sums[i] + (keep ? keep * old[j * m + i] : 0));
  }
  call.wrote(d, bytes_of(m, n, ldd));
  call.takes(2.0 * m * n * k * call.gpu->partitions / OPERATIONS_RATE);
  return rocblas_status_success;
}
