#include "transforms/ops/batch/batch_op.h"

extern const BatchOp batch_op_mixup;

const BatchOp *const batch_ops[] = {&batch_op_mixup, NULL};
