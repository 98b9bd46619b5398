{-# LANGUAGE LambdaCase #-}
{-# LANGUAGE OverloadedStrings #-}
{-# LANGUAGE RecordWildCards #-}

-- | What to ask a server for.
module Tensorwell.Request where

import Data.Aeson (ToJSON (..), Value (Null), object, (.=))
import Data.Aeson.Types (Pair)
import Data.Map.Strict (Map)
import Data.Text (Text)
import Tensorwell.DType (DType, dtypeName)
import Tensorwell.Number (Number (..), Scalar)

-- | One file, down to its last byte. Start from 'request'.
data Request = Request
  { -- | Order matters to those that share torch's generator.
    requestTensors :: [TensorSpec],
    -- | Without one the server draws a seed, and records it in the file's metadata.
    requestSeed :: Maybe Seed,
    requestRng :: Rng,
    requestDevice :: Device,
    -- | Stored in the file. Keys cannot start with @tensorwell.@
    requestMetadata :: Map Text Text
  }
  deriving (Eq, Show)

-- | These tensors, with no seed, torch's generator and the server's default device.
request :: [TensorSpec] -> Request
request specs = Request specs Nothing Torch DefaultDevice mempty

-- | From -2^63 to 2^64 - 1. Negatives wrap, as in torch.
type Seed = Integer

-- | The length of each dimension. It may be empty, and may hold zeros.
type Shape = [Int]

-- | The source of random numbers.
data Rng
  = -- | Bit for bit what torch gives on that device.
    Torch
  | -- | The same bytes on every CPU, GPU, torch version and sharding.
    Portable
  deriving (Eq, Show)

-- | Where the server makes the tensors. A device that it lacks is an error.
data Device
  = -- | The server's choice, or the CPU if torch's generator is given a seed.
    DefaultDevice
  | CudaIfAvailable
  | Cpu
  | Cuda
  | -- | One GPU by its number.
    CudaIndex Int
  deriving (Eq, Show)

-- | One named tensor. Start from 'tensor'.
data TensorSpec = TensorSpec
  { specName :: Text,
    specOp :: Op,
    -- | Without one, the dtype follows the op and its values, as in torch.
    specDType :: Maybe DType,
    specSplit :: Maybe Split,
    -- | For the quantised dtypes, and only for them.
    specQuantization :: Maybe Quantization
  }
  deriving (Eq, Show)

-- | A whole tensor in its op's default dtype.
tensor :: Text -> Op -> TensorSpec
tensor name op = TensorSpec name op Nothing Nothing Nothing

-- | Choose the element type.
withDType :: DType -> TensorSpec -> TensorSpec
withDType dtype spec = spec {specDType = Just dtype}

-- | Cut along a dimension, into parts named @w.0@, @w.1@ and so on.
withSplit :: SplitBy -> Int -> TensorSpec -> TensorSpec
withSplit by dim spec = spec {specSplit = Just (Split by dim Nothing)}

-- | @withShard by dim k@ gives part @k@ of that split alone, under the tensor's own name.
withShard :: SplitBy -> Int -> Int -> TensorSpec -> TensorSpec
withShard by dim part spec = spec {specSplit = Just (Split by dim (Just part))}

-- | Give a quantised dtype its scale and zero point.
withQuantization :: Double -> Int -> TensorSpec -> TensorSpec
withQuantization scale zero spec = spec {specQuantization = Just (Quantization scale zero)}

-- | How a tensor is filled. A @Maybe Shape@ folds a flat result into a shape with as many
-- elements. A @Maybe Seed@ gives the tensor a generator of its own.
data Op
  = Zeros Shape
  | Ones Shape
  | -- | Zeros too: the server never hands out uninitialised memory.
    Empty Shape
  | Full Shape Scalar
  | -- | The elements, in row-major order.
    Values [Scalar] (Maybe Shape)
  | -- | Start, end (left out) and step.
    Arange Number Number Number (Maybe Shape)
  | -- | Start, end (included) and the number of elements.
    Linspace Number Number Int (Maybe Shape)
  | -- | Rows and columns.
    Eye Int Int
  | -- | The diagonal, and the value on and below it.
    Tril Shape Int Scalar
  | -- | The diagonal, and the value on and above it.
    Triu Shape Int Scalar
  | -- | Uniform, from low up to but not including high.
    Rand Shape Number Number (Maybe Seed)
  | -- | Normal, with a mean and a standard deviation.
    Randn Shape Number Number (Maybe Seed)
  | -- | Integers from low up to but not including high.
    Randint Shape Integer Integer (Maybe Seed)
  | -- | A shuffle of 0 to n - 1.
    Randperm Int (Maybe Shape) (Maybe Seed)
  deriving (Eq, Show)

-- | These elements, flat.
values :: [Scalar] -> Op
values elements = Values elements Nothing

-- | From 0 in steps of 1, up to but not including the end.
arange :: Number -> Op
arange end = Arange 0 end 1 Nothing

-- | From start to end, in that many elements.
linspace :: Number -> Number -> Int -> Op
linspace start end steps = Linspace start end steps Nothing

-- | A square identity matrix.
eye :: Int -> Op
eye n = Eye n n

-- | Ones on and below the main diagonal.
tril :: Shape -> Op
tril shape = Tril shape 0 1

-- | Ones on and above the main diagonal.
triu :: Shape -> Op
triu shape = Triu shape 0 1

-- | Uniform, from 0 up to but not including 1.
rand :: Shape -> Op
rand shape = Rand shape 0 1 Nothing

-- | Standard normal.
randn :: Shape -> Op
randn shape = Randn shape 0 1 Nothing

-- | Integers from 0 up to but not including the bound.
randint :: Shape -> Integer -> Op
randint shape high = Randint shape 0 high Nothing

-- | A flat shuffle of 0 to n - 1.
randperm :: Int -> Op
randperm n = Randperm n Nothing Nothing

-- | A cut along one dimension.
data Split = Split
  { splitBy :: SplitBy,
    -- | Negative counts from the last.
    splitDim :: Int,
    -- | The one part to keep.
    splitTake :: Maybe Int
  }
  deriving (Eq, Show)

-- | Where the cuts fall.
data SplitBy
  = -- | Parts of this length, the last shorter, as @torch.split@.
    Size Int
  | -- | Exactly this many parts, as @torch.tensor_split@.
    Sections Int
  | -- | A cut before each of these sorted indices.
    Indices [Int]
  | -- | Parts of these lengths, which sum to the dimension's.
    Lengths [Int]
  | -- | At most this many parts, as @torch.chunk@.
    Chunks Int
  deriving (Eq, Show)

-- | A stored integer @q@ stands for @(q - zero point) * scale@.
data Quantization = Quantization {quantizationScale :: Double, quantizationZeroPoint :: Int}
  deriving (Eq, Show)

instance ToJSON Request where
  toJSON Request {..} =
    given
      [ "tensors" .= requestTensors,
        "seed" .= fmap Whole requestSeed,
        "rng" .= requestRng,
        "device" .= requestDevice,
        "metadata" .= if null requestMetadata then Nothing else Just requestMetadata
      ]

instance ToJSON Rng where
  toJSON Torch = "torch"
  toJSON Portable = "portable"

instance ToJSON Device where
  toJSON = \case
    DefaultDevice -> "default"
    CudaIfAvailable -> "cuda_if_available"
    Cpu -> "cpu"
    Cuda -> "cuda"
    CudaIndex index -> toJSON ("cuda:" <> show index)

instance ToJSON TensorSpec where
  toJSON TensorSpec {..} =
    given $
      [ "name" .= specName,
        "op" .= op,
        "dtype" .= fmap dtypeName specDType,
        "split" .= specSplit,
        "quantization" .= specQuantization
      ]
        <> fields
    where
      (op, fields) = opFields specOp

instance ToJSON Split where
  toJSON Split {..} = given [cuts, "dim" .= splitDim, "take" .= splitTake]
    where
      cuts = case splitBy of
        Size size -> "size" .= size
        Sections count -> "sections" .= count
        Indices indices -> "indices" .= indices
        Lengths lengths -> "lengths" .= lengths
        Chunks count -> "chunks" .= count

instance ToJSON Quantization where
  toJSON (Quantization scale zero) = object ["scale" .= Decimal scale, "zero_point" .= zero]

opFields :: Op -> (Text, [Pair])
opFields = \case
  Zeros shape -> ("zeros", ["shape" .= shape])
  Ones shape -> ("ones", ["shape" .= shape])
  Empty shape -> ("empty", ["shape" .= shape])
  Full shape fill -> ("full", ["shape" .= shape, "fill_value" .= fill])
  Values elements shape -> ("values", ["values" .= elements, "shape" .= shape])
  Arange start end step shape -> ("arange", ["step" .= step] <> ramp start end shape)
  Linspace start end steps shape -> ("linspace", ["steps" .= steps] <> ramp start end shape)
  Eye n m -> ("eye", ["n" .= n, "m" .= m])
  Tril shape diagonal fill -> ("tril", triangle shape diagonal fill)
  Triu shape diagonal fill -> ("triu", triangle shape diagonal fill)
  Rand shape low high seed -> ("rand", ["low" .= low, "high" .= high] <> draw (Just shape) seed)
  Randn shape mean std seed -> ("randn", ["mean" .= mean, "std" .= std] <> draw (Just shape) seed)
  Randint shape low high seed ->
    ("randint", ["low" .= Whole low, "high" .= Whole high] <> draw (Just shape) seed)
  Randperm n shape seed -> ("randperm", ["n" .= n] <> draw shape seed)
  where
    ramp start end shape = ["start" .= start, "end" .= end, "shape" .= shape]
    triangle shape diagonal fill = ["shape" .= shape, "diagonal" .= diagonal, "fill_value" .= fill]
    draw shape seed = ["shape" .= shape, "seed" .= fmap Whole seed]

given :: [Pair] -> Value
given = object . filter ((/= Null) . snd)
