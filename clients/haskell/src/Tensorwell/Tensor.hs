{-# LANGUAGE OverloadedStrings #-}

-- | Tensors in memory, and finding them by name.
module Tensorwell.Tensor where

import Data.ByteString (ByteString)
import Data.List (sortOn, unfoldr)
import Data.Map.Strict (Map)
import qualified Data.Map.Strict as Map
import Data.Text (Text)
import Tensorwell.DType (DType)
import Tensorwell.Error (TensorwellError (NoSuchTensor), shown)
import Tensorwell.Header (Entry (..))
import Tensorwell.Number (Shape)
import Tensorwell.Request (Quantization)

-- | A tensor whose bytes are known to fit its dtype and shape.
data Tensor = Tensor Entry ByteString

-- | Compares name, dtype, shape, quantisation and bytes, but not the position in a file.
instance Eq Tensor where
  Tensor a x == Tensor b y = a {entryOffset = 0} == b {entryOffset = 0} && x == y

-- | Leaves out the data, which may be gigabytes.
instance Show Tensor where
  show t = "<" <> unwords ["Tensor", show (tensorName t), show (tensorDType t), show (tensorShape t)] <> ">"

-- | Its name in the file.
tensorName :: Tensor -> Text
tensorName (Tensor entry _) = entryName entry

-- | The true dtype, never a carrier.
tensorDType :: Tensor -> DType
tensorDType (Tensor entry _) = entryDType entry

-- | The shape in torch. The file's header may differ for a complex or packed dtype.
tensorShape :: Tensor -> Shape
tensorShape (Tensor entry _) = entryShape entry

-- | Present exactly when the dtype is quantised.
tensorQuantization :: Tensor -> Maybe Quantization
tensorQuantization (Tensor entry _) = entryQuantization entry

-- | The stored bytes, row-major and little-endian.
tensorBytes :: Tensor -> ByteString
tensorBytes (Tensor _ bytes) = bytes

-- | The contents of a file.
data Tensors = Tensors (Map Text Tensor) (Map Text Text)
  deriving (Eq, Show)

collect :: Map Text Text -> [Tensor] -> Tensors
collect notes tensors = Tensors (Map.fromList [(tensorName t, t) | t <- tensors]) notes

-- | The caller's metadata and the server's, such as @tensorwell.seed@.
metadata :: Tensors -> Map Text Text
metadata (Tensors _ notes) = notes

-- | Every tensor in the order of the data, which may differ from the request's order.
allTensors :: Tensors -> [Tensor]
allTensors (Tensors byName _) = sortOn (\(Tensor entry _) -> (entryOffset entry, entryLength entry)) (Map.elems byName)

-- | One tensor by its exact name.
getTensor :: Text -> Tensors -> Either TensorwellError Tensor
getTensor name (Tensors byName _) = maybe (Left (NoSuchTensor name)) Right (Map.lookup name byName)

-- | The parts of a split tensor, in order. A tensor that was not split gives a list of one.
getParts :: Text -> Tensors -> Either TensorwellError [Tensor]
getParts name tensors@(Tensors byName _) = case unfoldr part (0 :: Int) of
  [] -> pure <$> getTensor name tensors
  parts -> Right parts
  where
    part number = do
      found <- Map.lookup (name <> "." <> shown number) byName
      pure (found, number + 1)
