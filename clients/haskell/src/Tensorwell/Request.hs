{-# LANGUAGE LambdaCase #-}
{-# LANGUAGE OverloadedStrings #-}
{-# LANGUAGE RecordWildCards #-}

-- | What to ask a server for.
module Tensorwell.Request where

import Data.Aeson (ToJSON (..), Value (Null), object, (.=))
import Data.Aeson.Types (Pair)
import Data.List.NonEmpty (nonEmpty)
import Data.Map.Strict (Map)
import Data.Text (Text)
import Tensorwell.DType (DType, dtypeName)
import Tensorwell.Number (Number (..), Scalar, Seed)
import Tensorwell.Op (Op)
import Tensorwell.OpFields (opFields)

-- | The tensors and settings of one file. Start from 'request'.
data Request = Request
  { -- | Tensors that share torch's generator draw from it in this order.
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

-- | The source of random numbers.
data Rng
  = -- | Bit for bit what torch gives on that device.
    Torch
  | -- | The same bytes on every CPU, GPU, torch version and sharding.
    Portable
  | -- | What torch gives on this card, computed on the server's CPU. It takes a name, such as
    -- @"h100-sxm"@, or the multiprocessors and the threads on each, as in @"132x2048"@.
    CudaCard Text
  deriving (Eq, Show)

-- | Where the server makes the tensors. A device that it lacks is an error.
data Device
  = -- | The server's choice, or the CPU if torch's generator draws.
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
    -- | Without one, the dtype follows the op and its values, as in torch. A copy keeps its
    -- original's.
    specDType :: Maybe DType,
    specSplit :: Maybe Split,
    -- | The quantised dtypes require one, and the others refuse it.
    specQuantization :: Maybe Quantization,
    -- | Whether the tensor is left out of the file.
    specHidden :: !Bool,
    -- | The ranges that are set after the op has filled the tensor.
    specOverwrites :: ![Overwrite],
    -- | The earlier spec whose generator a random op goes on with.
    specAfter :: !(Maybe Text)
  }
  deriving (Eq, Show)

-- | A whole tensor in its op's default dtype.
tensor :: Text -> Op -> TensorSpec
tensor name op = TensorSpec name op Nothing Nothing Nothing False [] Nothing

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

-- | Draw on from the generator of this earlier spec, which has its own seed or follows another.
withAfter :: Text -> TensorSpec -> TensorSpec
withAfter name spec = spec {specAfter = Just name}

-- | Leave the tensor out of the file. It still takes its turn at the generator, and can be copied.
hidden :: TensorSpec -> TensorSpec
hidden spec = spec {specHidden = True}

-- | @withOverwrite start stop value@ sets that row-major range of the unsplit tensor. Each call adds
-- a range, which must come after the earlier ones.
withOverwrite :: Int -> Int -> Scalar -> TensorSpec -> TensorSpec
withOverwrite start stop value spec = spec {specOverwrites = specOverwrites spec <> [Overwrite start stop value]}

-- | A row-major range of the unsplit tensor, and the value that it is set to.
data Overwrite = Overwrite
  { overwriteStart :: Int,
    -- | One past the last element.
    overwriteStop :: Int,
    overwriteValue :: Scalar
  }
  deriving (Eq, Show)

-- | A cut along one dimension.
data Split = Split
  { splitBy :: SplitBy,
    -- | The dimension to cut. A negative one counts from the last.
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
    objectWithoutNulls
      [ "tensors" .= requestTensors,
        "seed" .= fmap Whole requestSeed,
        "rng" .= requestRng,
        "gpu" .= case requestRng of
          CudaCard gpu -> Just gpu
          _ -> Nothing,
        "device" .= requestDevice,
        "metadata" .= if null requestMetadata then Nothing else Just requestMetadata
      ]

instance ToJSON Rng where
  toJSON Torch = "torch"
  toJSON Portable = "portable"
  toJSON (CudaCard _) = "cuda"

instance ToJSON Device where
  toJSON = \case
    DefaultDevice -> "default"
    CudaIfAvailable -> "cuda_if_available"
    Cpu -> "cpu"
    Cuda -> "cuda"
    CudaIndex index -> toJSON ("cuda:" <> show index)

instance ToJSON TensorSpec where
  toJSON TensorSpec {..} = objectWithoutNulls (own <> shared)
    where
      (op, own) = opFields specOp
      -- These come last, so that 'withDType' replaces the dtype of an op that has its own.
      shared =
        [ "name" .= specName,
          "op" .= op,
          "dtype" .= fmap dtypeName specDType,
          "split" .= specSplit,
          "quantization" .= specQuantization,
          "hidden" .= if specHidden then Just True else Nothing,
          "overwrite" .= nonEmpty specOverwrites,
          "after" .= specAfter
        ]

instance ToJSON Overwrite where
  toJSON (Overwrite start stop value) = object ["start" .= start, "stop" .= stop, "fill_value" .= value]

instance ToJSON Split where
  toJSON Split {..} = objectWithoutNulls [cuts, "dim" .= splitDim, "take" .= splitTake]
    where
      cuts = case splitBy of
        Size size -> "size" .= size
        Sections count -> "sections" .= count
        Indices indices -> "indices" .= indices
        Lengths lengths -> "lengths" .= lengths
        Chunks count -> "chunks" .= count

instance ToJSON Quantization where
  toJSON (Quantization scale zero) = object ["scale" .= Decimal scale, "zero_point" .= zero]

objectWithoutNulls :: [Pair] -> Value
objectWithoutNulls = object . filter ((/= Null) . snd)
