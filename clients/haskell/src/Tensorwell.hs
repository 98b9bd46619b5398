-- | A client for Tensorwell, a server that makes tensors with PyTorch and streams them as one
-- safetensors file. The names are short, so import this module qualified. "Tensorwell.Write" writes
-- such files, and "Tensorwell.Signature" says which tensors a model accepts.
--
-- > {-# LANGUAGE OverloadedStrings #-}
-- >
-- > import Data.Function ((&))
-- > import qualified Tensorwell as T
-- >
-- > main :: IO ()
-- > main = do
-- >   client <- T.connect "http://127.0.0.1:8000"
-- >   let w = T.tensor "w" (T.randn [4, 6]) & T.withDType T.BFloat16 & T.withSplit (T.Sections 2) 1
-- >   tensors <- T.fetch client (T.request [w]) {T.requestSeed = Just 42}
-- >   print =<< T.orThrow (traverse T.toFloats =<< T.getParts "w" tensors)
module Tensorwell
  ( -- * Connecting
    Client,
    connect,
    newClient,
    Config (..),
    defaultConfig,

    -- * Describing a file
    Request (..),
    request,
    Seed,
    Rng (..),
    Device (..),
    RawJson (..),
    IsRequest,

    -- ** Tensors
    TensorSpec (..),
    tensor,
    withDType,
    withSplit,
    withShard,
    withQuantization,
    withOverwrite,
    withAfter,
    hidden,
    Split (..),
    SplitBy (..),
    Quantization (..),
    Overwrite (..),

    -- ** Ops
    Shape,
    Number (..),
    Scalar (..),
    module Tensorwell.Op,

    -- * Downloading

    -- | A broken download resumes where it stopped, with the same seed. A busy server is asked
    -- again after the time that it names.
    fetch,
    save,
    saveWithProgress,
    stream,
    streamWithProgress,
    Progress (..),

    -- ** Planning
    plan,
    Plan (..),
    PlannedTensor (..),

    -- * Reading files
    load,
    loadOnly,
    decodeTensors,
    inspect,
    Header (..),
    Entry (..),

    -- * Finding tensors
    Tensors,
    getTensor,
    getParts,
    allTensors,
    metadata,
    Tensor,
    tensorName,
    tensorDType,
    tensorShape,
    tensorQuantization,
    tensorBytes,

    -- * Reading values
    Element (elementDType),
    Half,
    toVector,
    toScalar,
    toRows,
    ofRank,
    toFloats,
    dequantize,
    intRepr,

    -- * Dtypes

    -- | "Tensorwell.DType" also has their ranges, bit layouts and carriers.
    DType (..),
    dtypeName,
    dtypeNamed,
    byteLength,
    isIntegral,
    isComplex,
    isQuantized,
    promote,
    canCast,

    -- * Errors
    TensorwellError (..),
    Problem (..),
    Fault (..),
    ErrorCode (..),
    errorCodeName,
    orThrow,
  )
where

import Numeric.Half (Half)
import Tensorwell.Client
import Tensorwell.Config
import Tensorwell.DType
import Tensorwell.Element
import Tensorwell.Error
import Tensorwell.File
import Tensorwell.Header
import Tensorwell.Number
import Tensorwell.Op
import Tensorwell.Plan
import Tensorwell.Promotion
import Tensorwell.Request
import Tensorwell.Tensor
import Tensorwell.Transfer
