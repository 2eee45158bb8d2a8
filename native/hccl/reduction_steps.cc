#include "hccl/steps.h"
#include "kernels/reduce.h"

namespace hcomd::hccl {
namespace {

// In the order of Dtype.
constexpr std::array<cann::DataType, kDtypeNames.size()> kDataTypes = {
    cann::DataType::kInt8,    cann::DataType::kInt16,    cann::DataType::kInt32,   cann::DataType::kInt64,
    cann::DataType::kUint8,   cann::DataType::kUint16,   cann::DataType::kUint32,  cann::DataType::kUint64,
    cann::DataType::kFloat16, cann::DataType::kBfloat16, cann::DataType::kFloat32, cann::DataType::kFloat64};

cann::ReduceOp reduceOpOf(Reduction reduction) {
  switch (reduction) {
    case Reduction::kSum:
    case Reduction::kAvg:
      return cann::ReduceOp::kSum;
    case Reduction::kProd:
      return cann::ReduceOp::kProd;
    case Reduction::kMin:
      return cann::ReduceOp::kMin;
    case Reduction::kMax:
      return cann::ReduceOp::kMax;
    default:
      throw Error(code::kUnsupported, "HCCL has no adasum; send \"engine\": \"host\"");
  }
}

// A reduction as HCCL is asked for it.
struct Arithmetic {
  Arithmetic(const StepContext& context, const Operation& operation)
      : op(reduceOpOf(operation.reduction)),
        type(kDataTypes[static_cast<size_t>(operation.dtype)]),
        elementBytes(sizeOf(operation.dtype)),
        chunkBytes(context.chunkBytes) {
    if (operation.reduction != Reduction::kAvg) return;
    average = {operation.dtype, operation.size()};
    if (partialSizeOf(operation.dtype) == elementBytes) return;
    type = cann::DataType::kFloat32;
    chunkBytes /= 2;
  }

  cann::ReduceOp op;
  cann::DataType type;
  // Both in the operation's own dtype.
  size_t elementBytes;
  uint64_t chunkBytes;
  std::optional<Average> average;
};

// Reduces `inputs` into `outputs`, which is empty on a member that gets nothing.
void submitWhole(const StepContext& context, const Arithmetic& how, Cursor inputs, Cursor outputs,
                 size_t root) {
  submitEach(context, inputs.leftBytes(), how.chunkBytes, [&](uint64_t bytes) {
    Step step{.average = how.average};
    inputs.moveInto(step.input, bytes);
    outputs.moveInto(step.output, bytes);
    step.call = [&, count = bytes / how.elementBytes](void* input, void* output, cann::Stream stream) {
      if (context.call == Call::kReduce) {
        HCOMD_CALL(context.library, HcclReduce, input, output, count, how.type, how.op, root, context.comm,
                   stream);
      } else {
        HCOMD_CALL(context.library, HcclAllReduce, input, output, count, how.type, how.op, context.comm,
                   stream);
      }
    };
    return step;
  });
}

// The input, cut into what each member gets.
std::vector<Cursor> partsOf(const Operation& operation) {
  std::vector<Cursor> parts;
  uint64_t offset = 0;
  for (const uint64_t count : operation.counts) {
    parts.emplace_back(Pieces{operation.input.part(offset, count * sizeOf(operation.dtype))});
    offset += parts.back().leftBytes();
  }
  return parts;
}

void submitScattered(const StepContext& context, const Arithmetic& how, const Operation& operation) {
  std::vector<Cursor> parts = partsOf(operation);
  Cursor outputs({operation.output});
  const uint64_t longest = *std::ranges::max_element(operation.counts) * how.elementBytes;
  submitEach(context, longest, memberShare(how.chunkBytes, operation.size()), [&](uint64_t bytes) {
    Step step{.average = how.average};
    Layout layout = Layout::fill(step.input, parts, bytes, how.elementBytes);
    const uint64_t count = outputs.moveInto(step.output, bytes) / how.elementBytes;
    step.call = [&, count, layout = std::move(layout)](void* input, void* output, cann::Stream stream) {
      if (context.call == Call::kReduceScatter) {
        HCOMD_CALL(context.library, HcclReduceScatter, input, output, count, how.type, how.op, context.comm,
                   stream);
      } else {
        HCOMD_CALL(context.library, HcclReduceScatterV, input, layout.counts.data(), layout.offsets.data(),
                   output, count, how.type, how.op, context.comm, stream);
      }
    };
    return step;
  });
}

// An uneven reducescatter as one reduction to each member.
void submitInTurn(const StepContext& context, const Arithmetic& how, const Operation& operation) {
  std::vector<Cursor> parts = partsOf(operation);
  for (size_t root = 0; root < parts.size(); root++) {
    StepContext turn = context;
    turn.submit = [&](Step step, double share) {
      context.submit(std::move(step),
                     (static_cast<double>(root) + share) / static_cast<double>(parts.size()));
    };
    submitWhole(turn, how, parts[root], Cursor(root == operation.self ? Pieces{operation.output} : Pieces{}),
                root);
  }
}

}  // namespace

void submitReduction(const StepContext& context, const Operation& operation) {
  const Arithmetic how(context, operation);
  if (context.call == Call::kReduceScatter || context.call == Call::kReduceScatterV) {
    submitScattered(context, how, operation);
  } else if (operation.op == Op::kReduceScatterV) {
    submitInTurn(context, how, operation);
  } else if (operation.tensors.empty()) {
    submitWhole(context, how, Cursor({operation.input}), Cursor({operation.output}), operation.root);
  } else {
    submitWhole(context, how, Cursor(operation.tensors), Cursor(operation.tensors), operation.root);
  }
}

}  // namespace hcomd::hccl
